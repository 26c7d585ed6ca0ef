import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('hosts', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterModelOptions(
            name='host',
            options={'ordering': ['-is_local', 'id']},
        ),
        migrations.AddField(
            model_name='host',
            name='agent',
            field=models.CharField(default='', max_length=32),
        ),
        migrations.AddField(
            model_name='host',
            name='owner',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL),
        ),
        migrations.AlterField(
            model_name='host',
            name='name',
            field=models.CharField(max_length=100, unique=True),
        ),
        migrations.CreateModel(
            name='ReferenceTiming',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('latency_ms', models.FloatField()),
                ('created_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('host', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='references', to='hosts.host')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
    ]
