import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("datasets", "0001_initial"),
        ("hosts", "0002_attached_hosts"),
        ("jobs", "0002_cluster"),
        ("searches", "0002_edits_and_notes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="SavedSearch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("settings", models.JSONField()),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="datasets.dataset"
                    ),
                ),
                (
                    "host",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hosts.host"),
                ),
                ("owner", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Timing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("target", models.JSONField()),
                ("host", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="hosts.host")),
                ("jobs", models.ManyToManyField(related_name="timings", to="jobs.job")),
                (
                    "search",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="timings", to="searches.search"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="OwnModel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("val_accuracy", models.FloatField(null=True)),
                ("job", models.OneToOneField(on_delete=django.db.models.deletion.DO_NOTHING, to="jobs.job")),
                (
                    "search",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="own_models", to="searches.search"
                    ),
                ),
                (
                    "timing",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="searches.timing"),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]
