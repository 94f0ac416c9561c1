from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

MAY_APPROVE = "chat.change_approval"


class Person(models.Model):
    name = models.CharField(_("name"), max_length=200)
    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, verbose_name=_("account")
    )
    trusted = models.BooleanField(
        _("trusted"), default=False, help_text=_("May use what is kept for trusted people.")
    )
    operator = models.BooleanField(
        _("acts as an operator"),
        default=False,
        help_text=_("May give, in a chat, the approvals that are kept for an operator."),
    )
    language = models.CharField(
        _("language of notices"),
        max_length=10,
        blank=True,
        choices=[("en", "English"), ("zh-hans", "简体中文")],
    )
    # Set while their identities are linked to someone else, who then stands for them.
    joined_to = models.ForeignKey(
        "self", models.CASCADE, null=True, editable=False, related_name="joined"
    )
    created_at = models.DateTimeField(_("first seen"), default=timezone.now, editable=False)

    class Meta:
        verbose_name = _("person")
        verbose_name_plural = _("people")

    def __str__(self) -> str:
        return self.name

    def is_operator(self) -> bool:
        """The account is read afresh, since a person may be remembered for long."""
        user = User.objects.filter(pk=self.user_id).first() if self.user_id else None
        return self.operator or bool(user and user.is_staff and user.has_perm(MAY_APPROVE))


class Identity(models.Model):
    """Someone's id on one channel. Other rows point here, so that linking people can be undone."""

    person = models.ForeignKey(
        Person, models.CASCADE, related_name="identities", verbose_name=_("person")
    )
    # Whom it goes back to if it is unlinked.
    own_person = models.ForeignKey(
        Person, models.CASCADE, null=True, editable=False, related_name="+"
    )
    channel = models.CharField(_("channel"), max_length=40)
    external_id = models.CharField(_("id on the channel"), max_length=200)
    name = models.CharField(_("name"), max_length=200)

    CONSOLE = "console"  # the channel of staff who act in the admin

    class Meta:
        verbose_name = _("identity")
        verbose_name_plural = _("identities")
        constraints = [
            models.UniqueConstraint(fields=["channel", "external_id"], name="identity_unique")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_console(self) -> bool:
        return self.channel == self.CONSOLE
