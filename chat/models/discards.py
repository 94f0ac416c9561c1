from django.db import models
from django.utils import timezone


class DiscardedFile(models.Model):
    """A stored file whose row is gone. This one stays until the file has really been deleted."""

    name = models.CharField(max_length=200)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
