import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Deployment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.UUIDField(default=uuid.uuid4)),
                ("code", models.CharField(max_length=100)),
            ],
        ),
        migrations.AddField("worker", "device", models.CharField(db_default="cpu", max_length=16)),
        migrations.AddField("worker", "trouble", models.TextField(db_default="")),
    ]
