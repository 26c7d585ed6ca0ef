"""The Django project, its embedded services and the `archscout` command."""
