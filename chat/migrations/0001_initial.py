import uuid
from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import chat.models.access
import chat.models.errors
import chat.models.filters
import chat.models.knowledge
import chat.models.messages
import chat.models.schedules
import chat.models.validators
from chat.operations.first_tables import AllAtOnce


class Migration(AllAtOnce):
    initial = True

    dependencies = [
        ("auth", "__first__"),
    ]

    operations = [
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="speaks for",
                    ),
                ),
                (
                    "scopes",
                    models.JSONField(
                        default=chat.models.access.usual_scopes, verbose_name="scopes"
                    ),
                ),
                (
                    "opening",
                    models.CharField(editable=False, max_length=12, verbose_name="starts with"),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "created_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, editable=False, verbose_name="added"
                    ),
                ),
                ("expires_at", models.DateTimeField(blank=True, null=True, verbose_name="expires")),
                (
                    "revoked_at",
                    models.DateTimeField(editable=False, null=True, verbose_name="revoked"),
                ),
                (
                    "used_at",
                    models.DateTimeField(editable=False, null=True, verbose_name="last used"),
                ),
            ],
            options={
                "verbose_name": "API key",
                "verbose_name_plural": "API keys",
            },
        ),
        migrations.CreateModel(
            name="Invite",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("note", models.CharField(max_length=200, verbose_name="for whom")),
                (
                    "uses_left",
                    models.PositiveIntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                        verbose_name="uses left",
                    ),
                ),
                (
                    "expires_at",
                    models.DateTimeField(
                        default=chat.models.access.in_a_week, verbose_name="expires"
                    ),
                ),
                (
                    "trusted",
                    models.BooleanField(
                        default=True,
                        help_text="May use what is kept for trusted people.",
                        verbose_name="trusted",
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
            ],
            options={
                "verbose_name": "invitation",
                "verbose_name_plural": "invitations",
            },
        ),
        migrations.CreateModel(
            name="GuestUse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("address", models.CharField(max_length=64)),
                ("kind", models.CharField(max_length=10)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["address", "kind", "at"], name="guest_use")],
            },
        ),
        migrations.CreateModel(
            name="Imported",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=600, unique=True)),
                ("row", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("preset", models.CharField(blank=True, max_length=40, verbose_name="preset")),
                (
                    "protocol",
                    models.CharField(default="openai", max_length=40, verbose_name="protocol"),
                ),
                (
                    "base_url",
                    models.CharField(
                        blank=True,
                        help_text="Such as https://api.deepseek.com or http://localhost:11434/v1.",
                        max_length=500,
                        validators=[chat.models.validators.validate_base_url],
                        verbose_name="base URL",
                    ),
                ),
                ("sealed_key", models.TextField(blank=True, editable=False)),
                ("sealed_proxy", models.TextField(blank=True, editable=False)),
                (
                    "output_cap_field",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("max_tokens", "max_tokens"),
                            ("max_completion_tokens", "max_completion_tokens"),
                        ],
                        help_text="Unset: max_completion_tokens for OpenAI itself, max_tokens elsewhere.",
                        max_length=30,
                        verbose_name="name of the output cap",
                    ),
                ),
                (
                    "ask_for_usage",
                    models.BooleanField(
                        default=True,
                        help_text="Turn this off if the server refuses stream_options.",
                        verbose_name="ask for token counts",
                    ),
                ),
                (
                    "calls_at_once",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="In each process. Unset: 5 for Hunyuan, 4 for local models, and no cap elsewhere.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                        verbose_name="calls at once",
                    ),
                ),
                (
                    "first_token_timeout",
                    models.PositiveIntegerField(
                        default=120,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                        verbose_name="seconds to wait for the first token",
                    ),
                ),
                (
                    "answer_timeout",
                    models.PositiveIntegerField(
                        default=600,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                        verbose_name="seconds to wait for the whole answer",
                    ),
                ),
                (
                    "from_environment",
                    models.BooleanField(
                        default=False, editable=False, verbose_name="set by the environment"
                    ),
                ),
            ],
            options={
                "verbose_name": "provider",
                "verbose_name_plural": "providers",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="LanguageModel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="models",
                        to="chat.provider",
                        verbose_name="provider",
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="The provider's name for it. For a local model, a hub id or a folder.",
                        max_length=300,
                        verbose_name="name",
                    ),
                ),
                (
                    "context_window",
                    models.PositiveIntegerField(
                        default=32768,
                        help_text="In tokens. Older turns are left out of a request that would not fit.",
                        validators=[
                            django.core.validators.MinValueValidator(512),
                            django.core.validators.MaxValueValidator(10000000),
                        ],
                        verbose_name="context window",
                    ),
                ),
                ("calls_tools", models.BooleanField(default=True, verbose_name="can call tools")),
                ("sees_images", models.BooleanField(default=False, verbose_name="can see images")),
                (
                    "makes_embeddings",
                    models.BooleanField(
                        default=False,
                        help_text="For searching knowledge. It cannot chat.",
                        verbose_name="is an embedding model",
                    ),
                ),
                (
                    "temperature",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(2),
                        ],
                        verbose_name="temperature",
                    ),
                ),
                (
                    "top_p",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="top-p",
                    ),
                ),
                (
                    "output_cap",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="The most tokens in one reply.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="output cap",
                    ),
                ),
                (
                    "thinking",
                    models.BooleanField(
                        blank=True,
                        choices=[(None, "As the model likes"), (True, "On"), (False, "Off")],
                        null=True,
                        verbose_name="thinking",
                    ),
                ),
                (
                    "extra_request",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text='Added to each request, such as {"seed": 1}.',
                        validators=[chat.models.validators.validate_extra_request],
                        verbose_name="extra request JSON",
                    ),
                ),
                (
                    "currency",
                    models.CharField(
                        choices=[("USD", "USD"), ("CNY", "CNY")],
                        default="USD",
                        max_length=3,
                        verbose_name="currency",
                    ),
                ),
                (
                    "input_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="input price",
                    ),
                ),
                (
                    "cached_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="cached input price",
                    ),
                ),
                (
                    "cache_write_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="cache write price",
                    ),
                ),
                (
                    "output_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="output price",
                    ),
                ),
                (
                    "total_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="or one price for all tokens",
                    ),
                ),
                (
                    "image_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="or a price for each image made",
                    ),
                ),
                (
                    "from_environment",
                    models.BooleanField(
                        default=False, editable=False, verbose_name="set by the environment"
                    ),
                ),
            ],
            options={
                "verbose_name": "model",
                "verbose_name_plural": "models",
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(fields=("provider", "name"), name="model_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="Assistant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "model",
                    models.ForeignKey(
                        blank=True,
                        limit_choices_to={"makes_embeddings": False},
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="chat.languagemodel",
                        verbose_name="model",
                    ),
                ),
                ("prompt", models.TextField(blank=True, verbose_name="system prompt")),
                (
                    "history_turns",
                    models.PositiveIntegerField(
                        default=20,
                        help_text="All turns stay stored; this only limits what the model is sent.",
                        validators=[django.core.validators.MaxValueValidator(1000)],
                        verbose_name="earlier turns to send",
                    ),
                ),
                (
                    "summarises",
                    models.BooleanField(
                        default=True,
                        help_text="Otherwise the model forgets them. Either way they stay stored.",
                        verbose_name="summarise older turns",
                    ),
                ),
                (
                    "summary_model",
                    models.ForeignKey(
                        blank=True,
                        help_text="Unset: the one that has just answered.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.languagemodel",
                        verbose_name="model for summaries",
                    ),
                ),
                (
                    "vision_model",
                    models.ForeignKey(
                        blank=True,
                        help_text="Describes images for a model that cannot see.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.languagemodel",
                        verbose_name="vision model",
                    ),
                ),
                (
                    "transcription_model",
                    models.ForeignKey(
                        blank=True,
                        help_text="Turns voice messages into text, such as whisper-1.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.languagemodel",
                        verbose_name="transcription model",
                    ),
                ),
                (
                    "image_model",
                    models.ForeignKey(
                        blank=True,
                        help_text="Draws for generate_image, such as gpt-image-1.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.languagemodel",
                        verbose_name="image model",
                    ),
                ),
                (
                    "approval_minutes",
                    models.PositiveIntegerField(
                        default=60,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(43200),
                        ],
                        verbose_name="minutes to wait for approval",
                    ),
                ),
                (
                    "tool_rounds",
                    models.PositiveIntegerField(
                        default=8,
                        help_text="After this many, the turn pauses and can be continued.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="tool rounds in a turn",
                    ),
                ),
                ("tool_access", models.JSONField(blank=True, default=dict, editable=False)),
                ("tool_approval", models.JSONField(blank=True, default=dict, editable=False)),
            ],
            options={
                "verbose_name": "assistant",
                "verbose_name_plural": "assistants",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Fallback",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "assistant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fallbacks",
                        to="chat.assistant",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.languagemodel",
                        verbose_name="model",
                    ),
                ),
                ("position", models.PositiveIntegerField(default=1, verbose_name="order")),
            ],
            options={
                "verbose_name": "fallback model",
                "verbose_name_plural": "fallback models",
                "ordering": ["position", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        default="UTC",
                        help_text="Times are shown, and days are counted, in this zone.",
                        max_length=64,
                        verbose_name="time zone",
                    ),
                ),
                (
                    "cny_per_usd",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="With a rate, a total in both currencies is shown in CNY. Without, they stay apart.",
                        max_digits=10,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.000001"))],
                        verbose_name="CNY for one USD",
                    ),
                ),
                (
                    "workspace_megabytes",
                    models.PositiveIntegerField(
                        default=50,
                        help_text="For what the assistant writes in one conversation, earlier versions included.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                        verbose_name="workspace quota, MB",
                    ),
                ),
                (
                    "search_service",
                    models.CharField(
                        blank=True,
                        choices=[("searxng", "SearXNG"), ("tavily", "Tavily"), ("bocha", "Bocha")],
                        max_length=10,
                        verbose_name="search service",
                    ),
                ),
                (
                    "search_url",
                    models.CharField(
                        blank=True,
                        help_text="Needed for SearXNG, whose settings must allow the json format.",
                        max_length=500,
                        validators=[chat.models.validators.validate_base_url],
                        verbose_name="its address",
                    ),
                ),
                ("sealed_search_key", models.TextField(blank=True, editable=False)),
                (
                    "allows_proxy_range",
                    models.BooleanField(
                        default=False,
                        help_text="Proxies such as Clash give every name an address in that range. With this on, the proxy's rules decide what a name reaches.",
                        verbose_name="names may resolve into 198.18.0.0/15",
                    ),
                ),
                (
                    "schedules_each",
                    models.PositiveIntegerField(
                        default=20,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="reminders for each person",
                    ),
                ),
                (
                    "retention_days",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Older messages are deleted for good, with their files and records. Usage totals stay. Unset: all is kept.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days to keep conversations",
                    ),
                ),
                (
                    "media_megabytes",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Past this, the oldest files of messages are removed. Unset: no cap.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="cap on media, MB",
                    ),
                ),
                (
                    "low_disk_megabytes",
                    models.PositiveIntegerField(
                        default=1024, verbose_name="alert below this free space, MB"
                    ),
                ),
                (
                    "long_queue",
                    models.PositiveIntegerField(
                        default=100,
                        help_text="Turns that are queued, and messages that are not sent yet.",
                        validators=[django.core.validators.MinValueValidator(2)],
                        verbose_name="alert at this many waiting",
                    ),
                ),
                ("has_sample_data", models.BooleanField(default=False, editable=False)),
                ("revision", models.BigIntegerField(default=0, editable=False)),
                ("setup_token_hash", models.CharField(blank=True, editable=False, max_length=64)),
                ("sealed_sample", models.TextField(blank=True, editable=False)),
            ],
            options={
                "verbose_name": "site settings",
                "verbose_name_plural": "site settings",
            },
        ),
        migrations.CreateModel(
            name="Process",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=300, verbose_name="name")),
                ("token", models.UUIDField(unique=True)),
                (
                    "beat_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        verbose_name="last heartbeat",
                    ),
                ),
                ("is_worker", models.BooleanField(default=False, verbose_name="is a worker")),
                ("terms", models.JSONField(default=dict)),
                ("free_bytes", models.BigIntegerField(null=True)),
            ],
            options={
                "verbose_name": "process",
                "verbose_name_plural": "processes",
            },
        ),
        migrations.CreateModel(
            name="Bot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("channel", models.CharField(max_length=40, verbose_name="channel")),
                (
                    "assistant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        to="chat.assistant",
                        verbose_name="assistant",
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "language",
                    models.CharField(
                        blank=True,
                        choices=[("en", "English"), ("zh-hans", "简体中文")],
                        max_length=10,
                        verbose_name="language of its notices",
                    ),
                ),
                ("options", models.JSONField(default=dict, editable=False)),
                ("sealed_secrets", models.TextField(blank=True, editable=False)),
                (
                    "from_environment",
                    models.BooleanField(
                        default=False, editable=False, verbose_name="set by the environment"
                    ),
                ),
                ("account_id", models.CharField(blank=True, editable=False, max_length=200)),
                ("account_name", models.CharField(blank=True, editable=False, max_length=200)),
                (
                    "access",
                    models.CharField(
                        choices=[
                            ("anyone", "Anyone"),
                            ("listed", "Those on the allow lists"),
                            ("approved", "Those approved in the admin, or on the allow lists"),
                        ],
                        default="anyone",
                        max_length=10,
                        verbose_name="who may talk",
                    ),
                ),
                ("allowed_people", models.TextField(blank=True, verbose_name="allowed people")),
                ("allowed_groups", models.TextField(blank=True, verbose_name="allowed groups")),
                ("blocked_people", models.TextField(blank=True, verbose_name="blocked people")),
                ("blocked_groups", models.TextField(blank=True, verbose_name="blocked groups")),
                (
                    "wake_words",
                    models.CharField(
                        blank=True,
                        help_text="Separated by commas. A message that starts with one is for the bot.",
                        max_length=500,
                        verbose_name="wake words",
                    ),
                ),
                (
                    "context_lines",
                    models.PositiveIntegerField(
                        default=0,
                        help_text="With 0, what is not said to the bot is not stored.",
                        validators=[django.core.validators.MaxValueValidator(100)],
                        verbose_name="lines of group talk as context",
                    ),
                ),
                (
                    "history_per_member",
                    models.BooleanField(default=False, verbose_name="a history for each member"),
                ),
                (
                    "merge_seconds",
                    models.FloatField(
                        default=0,
                        help_text="One person's messages within this time of each other get one answer.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(30),
                        ],
                        verbose_name="seconds to wait for more",
                    ),
                ),
                (
                    "private_minutes",
                    models.PositiveIntegerField(
                        default=1440,
                        help_text="An older message is stored but not answered, and can be retried.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(43200),
                        ],
                        verbose_name="greatest age in private, in minutes",
                    ),
                ),
                (
                    "group_minutes",
                    models.PositiveIntegerField(
                        default=15,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(43200),
                        ],
                        verbose_name="greatest age in groups, in minutes",
                    ),
                ),
                (
                    "greeting",
                    models.TextField(
                        blank=True, help_text="The answer to /start.", verbose_name="greeting"
                    ),
                ),
                (
                    "failure_notice",
                    models.TextField(
                        blank=True,
                        help_text="The error's reference is added to it.",
                        verbose_name="when a turn fails",
                    ),
                ),
                (
                    "limit_notice",
                    models.TextField(blank=True, verbose_name="when someone sends too much"),
                ),
                (
                    "refusal_notice",
                    models.TextField(
                        blank=True,
                        help_text="Their id is added to it.",
                        verbose_name="when someone may not talk",
                    ),
                ),
                (
                    "quiet_in_groups",
                    models.BooleanField(
                        default=False, verbose_name="no greeting or notices in groups"
                    ),
                ),
                (
                    "offers_human",
                    models.BooleanField(
                        default=False,
                        help_text="By /human, or by saying so to the assistant.",
                        verbose_name="people may ask for a human",
                    ),
                ),
                (
                    "idle_minutes",
                    models.PositiveIntegerField(
                        default=30,
                        help_text="The assistant goes on once staff have been silent for this long.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(43200),
                        ],
                        verbose_name="minutes until it is handed back",
                    ),
                ),
                ("command_access", models.JSONField(default=dict, editable=False)),
                (
                    "other_assistants",
                    models.ManyToManyField(
                        blank=True,
                        related_name="+",
                        to="chat.assistant",
                        verbose_name="also offered by /assistant",
                    ),
                ),
            ],
            options={
                "verbose_name": "bot",
                "verbose_name_plural": "bots",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="BotState",
            fields=[
                (
                    "bot",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="state",
                        serialize=False,
                        to="chat.bot",
                    ),
                ),
                (
                    "holder",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.process",
                    ),
                ),
                (
                    "waiter",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.process",
                    ),
                ),
                ("listening_at", models.CharField(blank=True, max_length=300)),
                (
                    "connection",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("connecting", "Connecting"),
                            ("listening", "Waiting for the bridge to dial in"),
                            ("connected", "Connected"),
                            ("failing", "Cannot connect"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "account",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("online", "Online"),
                            ("offline", "Signed out"),
                            ("refused", "Refused by the platform"),
                        ],
                        max_length=12,
                    ),
                ),
                ("warning", models.TextField(blank=True)),
                ("last_message_at", models.DateTimeField(null=True)),
                ("last_sent_at", models.DateTimeField(null=True)),
                ("last_error", models.TextField(blank=True)),
                ("last_error_at", models.DateTimeField(null=True)),
                ("last_refusal", models.TextField(blank=True)),
                ("last_refusal_at", models.DateTimeField(null=True)),
                ("cursor", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Person",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                (
                    "user",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="account",
                    ),
                ),
                (
                    "trusted",
                    models.BooleanField(
                        default=False,
                        help_text="May use what is kept for trusted people.",
                        verbose_name="trusted",
                    ),
                ),
                (
                    "operator",
                    models.BooleanField(
                        default=False,
                        help_text="May give, in a chat, the approvals that are kept for an operator.",
                        verbose_name="acts as an operator",
                    ),
                ),
                (
                    "language",
                    models.CharField(
                        blank=True,
                        choices=[("en", "English"), ("zh-hans", "简体中文")],
                        max_length=10,
                        verbose_name="language of notices",
                    ),
                ),
                (
                    "joined_to",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="joined",
                        to="chat.person",
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, editable=False, verbose_name="first seen"
                    ),
                ),
            ],
            options={
                "verbose_name": "person",
                "verbose_name_plural": "people",
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identities",
                        to="chat.person",
                        verbose_name="person",
                    ),
                ),
                (
                    "own_person",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.person",
                    ),
                ),
                ("channel", models.CharField(max_length=40, verbose_name="channel")),
                ("external_id", models.CharField(max_length=200, verbose_name="id on the channel")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
            ],
            options={
                "verbose_name": "identity",
                "verbose_name_plural": "identities",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("channel", "external_id"), name="identity_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Chat",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "bot",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="chat.bot",
                        verbose_name="bot",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("private", "Private"), ("group", "Group")],
                        default="private",
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                ("address", models.CharField(max_length=200, verbose_name="address")),
                ("former_address", models.CharField(blank=True, editable=False, max_length=200)),
                ("topic", models.CharField(blank=True, max_length=200, verbose_name="topic")),
                ("title", models.CharField(blank=True, max_length=200, verbose_name="title")),
                (
                    "approval",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("waiting", "Waiting"),
                            ("approved", "Approved"),
                            ("refused", "Refused"),
                        ],
                        max_length=10,
                        verbose_name="approval",
                    ),
                ),
                ("enabled", models.BooleanField(blank=True, null=True, verbose_name="enabled")),
                (
                    "assistant",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="chat.assistant",
                        verbose_name="assistant",
                    ),
                ),
                (
                    "wake_words",
                    models.CharField(blank=True, max_length=500, verbose_name="wake words"),
                ),
                (
                    "context_lines",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(100)],
                        verbose_name="lines of group talk as context",
                    ),
                ),
                (
                    "history_per_member",
                    models.BooleanField(
                        blank=True, null=True, verbose_name="a history for each member"
                    ),
                ),
                (
                    "join_percent",
                    models.PositiveIntegerField(
                        default=0,
                        help_text="For each message that is not for the bot. The model may still stay silent.",
                        validators=[django.core.validators.MaxValueValidator(100)],
                        verbose_name="chance of joining in, %",
                    ),
                ),
                (
                    "join_cooldown_minutes",
                    models.PositiveIntegerField(
                        default=10,
                        validators=[django.core.validators.MaxValueValidator(10080)],
                        verbose_name="minutes between tries",
                    ),
                ),
                (
                    "joins_a_day",
                    models.PositiveIntegerField(default=20, verbose_name="tries a day"),
                ),
                (
                    "paces_answers",
                    models.BooleanField(
                        default=False,
                        help_text="They are paced as if typed. Long answers, code and tables stay whole.",
                        verbose_name="answer in a few short messages",
                    ),
                ),
            ],
            options={
                "verbose_name": "chat",
                "verbose_name_plural": "chats",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("bot", "kind", "address", "topic"), name="chat_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Overheard",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "chat",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="chat.chat"
                    ),
                ),
                ("key", models.CharField(max_length=200)),
                ("speaker", models.CharField(max_length=300)),
                ("text", models.TextField()),
                ("sent_at", models.DateTimeField()),
                ("album", models.CharField(blank=True, max_length=200)),
                ("files", models.JSONField(default=list)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("chat", "key"), name="overheard_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                (
                    "chat",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conversations",
                        to="chat.chat",
                        verbose_name="chat",
                    ),
                ),
                (
                    "starter",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.identity",
                        verbose_name="started by",
                    ),
                ),
                ("title", models.CharField(blank=True, max_length=200, verbose_name="title")),
                ("member", models.BigIntegerField(default=0, editable=False)),
                ("is_current", models.BooleanField(default=True, editable=False)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="started"),
                ),
                (
                    "active_at",
                    models.DateTimeField(
                        db_index=True,
                        default=django.utils.timezone.now,
                        verbose_name="last message",
                    ),
                ),
                (
                    "hidden_at",
                    models.DateTimeField(
                        blank=True, null=True, verbose_name="deleted by its owner"
                    ),
                ),
                ("fingerprint", models.CharField(editable=False, max_length=64, null=True)),
                ("taken_at", models.DateTimeField(editable=False, null=True)),
                ("staff_idle_since", models.DateTimeField(editable=False, null=True)),
                ("taken_by", models.CharField(blank=True, editable=False, max_length=300)),
            ],
            options={
                "verbose_name": "conversation",
                "verbose_name_plural": "conversations",
                "indexes": [
                    models.Index(fields=["starter", "active_at"], name="conversation_by_starter"),
                    models.Index(
                        condition=models.Q(("fingerprint__isnull", False)),
                        fields=["fingerprint"],
                        name="conversations_by_history",
                    ),
                    models.Index(
                        condition=models.Q(("taken_at__isnull", False)),
                        fields=["taken_at"],
                        name="conversations_with_staff",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("is_current", True)),
                        fields=("chat", "member"),
                        name="one_current_in_a_chat",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="summaries",
                        to="chat.conversation",
                    ),
                ),
                ("last_root", models.BigIntegerField()),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["conversation", "last_root"], name="summaries_in_order")
                ],
            },
        ),
        migrations.CreateModel(
            name="AlertRecipient",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("chat", "A chat"),
                            ("email", "Email"),
                            ("webhook", "Webhook: JSON, or Slack"),
                            ("wecom", "Webhook: WeCom or DingTalk"),
                            ("feishu", "Webhook: Feishu or Lark"),
                        ],
                        default="chat",
                        max_length=10,
                        verbose_name="send to",
                    ),
                ),
                (
                    "chat",
                    models.ForeignKey(
                        blank=True,
                        help_text="It gets no alert about its own bot, so add a second recipient.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.chat",
                        verbose_name="chat",
                    ),
                ),
                (
                    "email",
                    models.EmailField(blank=True, max_length=254, verbose_name="email address"),
                ),
                ("sealed_url", models.TextField(blank=True, editable=False)),
            ],
            options={
                "verbose_name": "alert recipient",
                "verbose_name_plural": "alert recipients",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=100)),
                ("text", models.TextField(verbose_name="what happened")),
                ("recovery_text", models.TextField()),
                ("path", models.CharField(max_length=300)),
                (
                    "bot",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.bot",
                    ),
                ),
                (
                    "opened_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="began"),
                ),
                ("announced_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
            ],
            options={
                "verbose_name": "incident",
                "verbose_name_plural": "incidents",
                "default_permissions": ["view"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("ended_at__isnull", True)),
                        fields=("key",),
                        name="one_open_incident",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="chat.incident",
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.alertrecipient",
                        verbose_name="alert recipient",
                    ),
                ),
                ("is_recovery", models.BooleanField(default=False, verbose_name="recovery")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Waiting"),
                            ("sent", "Sent"),
                            ("queued", "Handed to the bot"),
                            ("skipped", "Not sent: it is about this bot"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0, verbose_name="attempts")),
                ("error", models.TextField(blank=True, verbose_name="last error")),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
            ],
            options={
                "verbose_name": "alert",
                "verbose_name_plural": "alerts",
                "default_permissions": ["view"],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="time"),
                ),
                ("actor", models.CharField(max_length=300, verbose_name="who")),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("login", "Signed in"),
                            ("add", "Added"),
                            ("change", "Changed"),
                            ("delete", "Deleted"),
                            ("act", "Ran an action"),
                            ("export", "Exported"),
                            ("erase", "Erased"),
                            ("take_over", "Took over"),
                            ("answer", "Answered by hand"),
                            ("hand_back", "Handed back"),
                            ("replay", "Replayed"),
                        ],
                        max_length=10,
                        verbose_name="action",
                    ),
                ),
                ("model", models.CharField(blank=True, max_length=100)),
                ("object_id", models.CharField(blank=True, max_length=200)),
                ("subject", models.CharField(blank=True, max_length=300, verbose_name="subject")),
                ("detail", models.TextField(blank=True, verbose_name="detail")),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit log",
                "default_permissions": ["view"],
                "indexes": [models.Index(fields=["model", "object_id"], name="audit_by_subject")],
            },
        ),
        migrations.CreateModel(
            name="Budget",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "scope",
                    models.CharField(
                        choices=[
                            ("site", "The whole site"),
                            ("bot", "Each bot"),
                            ("chat", "Each chat"),
                            ("person", "Each person"),
                        ],
                        default="site",
                        max_length=10,
                        verbose_name="for",
                    ),
                ),
                (
                    "bot",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.bot",
                        verbose_name="only this bot",
                    ),
                ),
                (
                    "chat",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.chat",
                        verbose_name="only this chat",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.person",
                        verbose_name="only this person",
                    ),
                ),
                (
                    "amount",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=14,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0")),
                            django.core.validators.MaxValueValidator(Decimal("100000000000")),
                        ],
                        verbose_name="amount",
                    ),
                ),
                (
                    "unit",
                    models.CharField(
                        choices=[("tokens", "tokens"), ("USD", "USD"), ("CNY", "CNY")],
                        default="tokens",
                        help_text="Money counts only calls with a price, and the other currency only if the site has a rate for it.",
                        max_length=6,
                        verbose_name="unit",
                    ),
                ),
                (
                    "period",
                    models.CharField(
                        choices=[("day", "a day"), ("month", "a month")],
                        default="day",
                        max_length=5,
                        verbose_name="period",
                    ),
                ),
                (
                    "cheaper_model",
                    models.ForeignKey(
                        blank=True,
                        help_text="Unset: messages are politely declined until the period ends.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.languagemodel",
                        verbose_name="at the limit, switch to",
                    ),
                ),
            ],
            options={
                "verbose_name": "budget",
                "verbose_name_plural": "budgets",
            },
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "bot",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="chat.bot",
                        verbose_name="bot",
                    ),
                ),
                (
                    "chat",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="turns",
                        to="chat.chat",
                        verbose_name="chat",
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="turns",
                        to="chat.conversation",
                        verbose_name="conversation",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.identity",
                        verbose_name="sender",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("message", "Message"),
                            ("continue", "Continue"),
                            ("retry", "Retry"),
                            ("approve", "Approve"),
                            ("deny", "Deny"),
                            ("command", "Command"),
                            ("staff", "Written by staff"),
                            ("reminder", "Scheduled text"),
                            ("schedule", "Scheduled prompt"),
                            ("imported", "Imported"),
                            ("unasked", "Joined in unasked"),
                        ],
                        default="message",
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                (
                    "assistant",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="chat.assistant",
                        verbose_name="assistant",
                    ),
                ),
                ("reply_ref", models.JSONField(editable=False, null=True)),
                (
                    "parent",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.turn",
                        verbose_name="follows",
                    ),
                ),
                (
                    "root",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.turn",
                    ),
                ),
                (
                    "branch",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.turn",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("answered", "Answered"),
                            ("incomplete", "Ended early"),
                            ("failed", "Failed"),
                            ("declined", "Declined"),
                            ("handed", "Left to staff"),
                            ("silent", "Chose silence"),
                        ],
                        default="queued",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("stopped", "Stopped."),
                            ("rounds", "Paused after many tool calls."),
                            ("approval", "Paused to ask for approval."),
                            ("expired", "The request for approval expired, and nothing was run."),
                            ("length", "The answer reached its length limit."),
                            (
                                "rate_limit",
                                "Too many messages in a minute. Wait a moment, then retry.",
                            ),
                            (
                                "queue_full",
                                "Too many messages are waiting here. Let them finish, then retry.",
                            ),
                            ("paused", "This bot is switched off."),
                            ("chat_off", "The bot is switched off in this chat."),
                            ("too_old", "The message was too old to answer."),
                            ("blocked", "The sender or the group is blocked."),
                            ("not_allowed", "This bot is not open to you."),
                            (
                                "unapproved",
                                "This bot will answer once its operator has approved you.",
                            ),
                            ("from_bot", "The sender is a bot."),
                            ("streak", "That was a long talk. Let us rest for five minutes."),
                            ("forbidden", "You cannot use that command here."),
                            (
                                "budget",
                                "Sorry, the allowance for answers is used up for now. Please try later.",
                            ),
                            (
                                "filtered",
                                "Sorry, I cannot answer a message with those words in it.",
                            ),
                            ("hook", "A plugin declined the message."),
                            ("silence", "The assistant had nothing to add."),
                            (
                                "with_staff",
                                "A person is looking after this conversation, and will answer.",
                            ),
                            ("no_model", "No model has been chosen yet."),
                            (
                                "too_long",
                                "This message is too long for the model. Shorten it, or split it up.",
                            ),
                            ("unreachable", "The model could not be reached."),
                            ("timeout", "The model took too long to answer."),
                            ("busy", "The model's service is busy or failing."),
                            ("cut", "The model's answer was cut off."),
                            ("bad_key", "The model's service refused the key."),
                            ("no_credit", "The model's account is out of credit."),
                            ("not_found", "The model was not found at its address."),
                            ("overflow", "The conversation does not fit in the model's window."),
                            ("rejected", "The model's service refused the request."),
                            ("moderated", "The model's service would not answer this message."),
                            ("withheld", "The answer was withheld by a word filter."),
                            ("garbled", "The model's answer could not be read."),
                            ("empty", "The model gave an empty answer."),
                            ("retired", "The model's service has closed this API."),
                            ("voice", "I could not listen to that voice message. Please type it."),
                            ("download", "The local model could not be downloaded."),
                            ("local", "The local model could not run."),
                            ("connection", "A bot could not connect."),
                            (
                                "bad_event",
                                "An event from a platform could not be read, and was skipped.",
                            ),
                            ("unsent", "A message could not be sent."),
                            ("unconfirmed", "A message may or may not have been sent."),
                            ("unfetched", "A file or a quoted message could not be fetched."),
                            ("unalerted", "An alert could not be sent."),
                            ("plugin", "A plugin failed."),
                            ("tool", "A tool failed."),
                            (
                                "crashed",
                                "nbot stopped three times while answering this, and gave up.",
                            ),
                            ("internal", "Something went wrong inside nbot."),
                        ],
                        max_length=20,
                        verbose_name="reason",
                    ),
                ),
                (
                    "error_reference",
                    models.CharField(blank=True, max_length=12, verbose_name="reference"),
                ),
                ("can_continue", models.BooleanField(default=False, verbose_name="can continue")),
                (
                    "stop_requested",
                    models.BooleanField(default=False, verbose_name="stop requested"),
                ),
                ("held_until", models.DateTimeField(editable=False, null=True)),
                ("album", models.CharField(blank=True, editable=False, max_length=200)),
                ("needs_fetch", models.BooleanField(default=False, editable=False)),
                ("late_since", models.DateTimeField(null=True, verbose_name="late since")),
                ("instructions", models.TextField(blank=True, editable=False)),
                ("streak", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="chat.process",
                    ),
                ),
                ("attempt", models.PositiveIntegerField(default=0, verbose_name="attempts")),
                ("crashes", models.PositiveIntegerField(default=0, verbose_name="crashes")),
                (
                    "sent_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="sent"),
                ),
                (
                    "received_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, verbose_name="received"
                    ),
                ),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
                (
                    "changed_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, editable=False
                    ),
                ),
                ("totalled", models.BooleanField(default=False, editable=False)),
            ],
            options={
                "verbose_name": "turn",
                "verbose_name_plural": "turns",
                "indexes": [
                    models.Index(
                        condition=models.Q(("ended_at__isnull", True)),
                        fields=["chat", "id"],
                        name="open_turns",
                    ),
                    models.Index(fields=["sender", "sent_at"], name="turns_by_sender"),
                    models.Index(
                        condition=models.Q(("totalled", False)),
                        fields=["id"],
                        name="turns_to_total",
                    ),
                    models.Index(
                        condition=models.Q(("reason", ""), _negated=True),
                        fields=["status", "id"],
                        name="turns_with_a_reason",
                    ),
                    models.Index(
                        condition=models.Q(("kind", "unasked")),
                        fields=["chat", "received_at"],
                        name="unasked_turns",
                    ),
                    models.Index(
                        condition=models.Q(("root__isnull", False)),
                        fields=["root"],
                        name="turns_by_root",
                    ),
                    models.Index(
                        condition=models.Q(("branch__isnull", False)),
                        fields=["branch"],
                        name="turns_by_branch",
                    ),
                    models.Index(
                        condition=models.Q(("owner__isnull", False)),
                        fields=["owner"],
                        name="turns_by_owner",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("status", "running")),
                        fields=("chat",),
                        name="one_running_in_a_chat",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("parent__isnull", False)),
                        fields=("parent",),
                        name="one_child",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ModelCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "purpose",
                    models.CharField(
                        choices=[
                            ("answer", "Answer"),
                            ("summary", "Summary"),
                            ("description", "Image description"),
                            ("transcription", "Transcription"),
                            ("image", "Image"),
                            ("embedding", "Embedding"),
                            ("replay", "Replay"),
                        ],
                        default="answer",
                        max_length=16,
                        verbose_name="purpose",
                    ),
                ),
                (
                    "turn",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_calls",
                        to="chat.turn",
                        verbose_name="turn",
                    ),
                ),
                (
                    "branch",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.turn",
                    ),
                ),
                (
                    "assistant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="chat.assistant",
                    ),
                ),
                (
                    "bot",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="chat.bot",
                    ),
                ),
                (
                    "chat",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="chat.chat",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="chat.identity",
                    ),
                ),
                ("tool", models.CharField(blank=True, max_length=200, verbose_name="tool")),
                (
                    "model",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="chat.languagemodel",
                    ),
                ),
                ("model_name", models.CharField(max_length=300, verbose_name="model")),
                (
                    "served_model",
                    models.CharField(
                        blank=True, max_length=300, verbose_name="model that answered"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("done", "Done"),
                            ("cut", "Cut off"),
                            ("failed", "Failed"),
                            ("lost", "Lost in a restart"),
                        ],
                        default="running",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("stopped", "Stopped."),
                            ("rounds", "Paused after many tool calls."),
                            ("approval", "Paused to ask for approval."),
                            ("expired", "The request for approval expired, and nothing was run."),
                            ("length", "The answer reached its length limit."),
                            (
                                "rate_limit",
                                "Too many messages in a minute. Wait a moment, then retry.",
                            ),
                            (
                                "queue_full",
                                "Too many messages are waiting here. Let them finish, then retry.",
                            ),
                            ("paused", "This bot is switched off."),
                            ("chat_off", "The bot is switched off in this chat."),
                            ("too_old", "The message was too old to answer."),
                            ("blocked", "The sender or the group is blocked."),
                            ("not_allowed", "This bot is not open to you."),
                            (
                                "unapproved",
                                "This bot will answer once its operator has approved you.",
                            ),
                            ("from_bot", "The sender is a bot."),
                            ("streak", "That was a long talk. Let us rest for five minutes."),
                            ("forbidden", "You cannot use that command here."),
                            (
                                "budget",
                                "Sorry, the allowance for answers is used up for now. Please try later.",
                            ),
                            (
                                "filtered",
                                "Sorry, I cannot answer a message with those words in it.",
                            ),
                            ("hook", "A plugin declined the message."),
                            ("silence", "The assistant had nothing to add."),
                            (
                                "with_staff",
                                "A person is looking after this conversation, and will answer.",
                            ),
                            ("no_model", "No model has been chosen yet."),
                            (
                                "too_long",
                                "This message is too long for the model. Shorten it, or split it up.",
                            ),
                            ("unreachable", "The model could not be reached."),
                            ("timeout", "The model took too long to answer."),
                            ("busy", "The model's service is busy or failing."),
                            ("cut", "The model's answer was cut off."),
                            ("bad_key", "The model's service refused the key."),
                            ("no_credit", "The model's account is out of credit."),
                            ("not_found", "The model was not found at its address."),
                            ("overflow", "The conversation does not fit in the model's window."),
                            ("rejected", "The model's service refused the request."),
                            ("moderated", "The model's service would not answer this message."),
                            ("withheld", "The answer was withheld by a word filter."),
                            ("garbled", "The model's answer could not be read."),
                            ("empty", "The model gave an empty answer."),
                            ("retired", "The model's service has closed this API."),
                            ("voice", "I could not listen to that voice message. Please type it."),
                            ("download", "The local model could not be downloaded."),
                            ("local", "The local model could not run."),
                            ("connection", "A bot could not connect."),
                            (
                                "bad_event",
                                "An event from a platform could not be read, and was skipped.",
                            ),
                            ("unsent", "A message could not be sent."),
                            ("unconfirmed", "A message may or may not have been sent."),
                            ("unfetched", "A file or a quoted message could not be fetched."),
                            ("unalerted", "An alert could not be sent."),
                            ("plugin", "A plugin failed."),
                            ("tool", "A tool failed."),
                            (
                                "crashed",
                                "nbot stopped three times while answering this, and gave up.",
                            ),
                            ("internal", "Something went wrong inside nbot."),
                        ],
                        max_length=20,
                        verbose_name="reason",
                    ),
                ),
                ("detail", models.TextField(blank=True, verbose_name="the provider's message")),
                (
                    "request_id",
                    models.CharField(
                        blank=True, max_length=200, verbose_name="provider's request id"
                    ),
                ),
                (
                    "response_id",
                    models.CharField(
                        blank=True, max_length=200, verbose_name="provider's id for the answer"
                    ),
                ),
                (
                    "provider_created_at",
                    models.DateTimeField(null=True, verbose_name="provider's time"),
                ),
                ("note", models.TextField(blank=True, verbose_name="provider's note")),
                ("prompt", models.JSONField(editable=False, null=True)),
                ("text", models.TextField(blank=True, verbose_name="text")),
                ("reasoning", models.TextField(blank=True, verbose_name="reasoning")),
                (
                    "finish_reason",
                    models.CharField(blank=True, max_length=60, verbose_name="finish reason"),
                ),
                ("extras", models.JSONField(editable=False, null=True)),
                ("lookup", models.JSONField(editable=False, null=True)),
                ("clipped_files", models.JSONField(null=True, verbose_name="files read in part")),
                ("input_tokens", models.BigIntegerField(null=True, verbose_name="input tokens")),
                (
                    "cached_tokens",
                    models.BigIntegerField(null=True, verbose_name="of which cached"),
                ),
                (
                    "cache_write_tokens",
                    models.BigIntegerField(null=True, verbose_name="of which written to the cache"),
                ),
                ("output_tokens", models.BigIntegerField(null=True, verbose_name="output tokens")),
                (
                    "reasoning_tokens",
                    models.BigIntegerField(null=True, verbose_name="of which reasoning"),
                ),
                (
                    "estimated",
                    models.BooleanField(default=False, verbose_name="tokens are estimated"),
                ),
                ("cost", models.BigIntegerField(editable=False, null=True)),
                ("currency", models.CharField(blank=True, editable=False, max_length=3)),
                ("reserved_tokens", models.BigIntegerField(default=0, editable=False)),
                ("reserved_cost", models.BigIntegerField(default=0, editable=False)),
                ("totalled", models.BooleanField(default=False, editable=False)),
                ("process", models.BigIntegerField(editable=False, null=True)),
                (
                    "started_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="started"),
                ),
                (
                    "first_token_ms",
                    models.PositiveIntegerField(null=True, verbose_name="first token, ms"),
                ),
                (
                    "duration_ms",
                    models.PositiveIntegerField(null=True, verbose_name="duration, ms"),
                ),
            ],
            options={
                "verbose_name": "model call",
                "verbose_name_plural": "model calls",
                "indexes": [
                    models.Index(
                        condition=models.Q(("totalled", False)),
                        fields=["id"],
                        name="calls_to_total",
                    ),
                    models.Index(fields=["model", "id"], name="calls_by_model"),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["started_at"],
                        name="calls_by_time",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["model_name", "started_at"],
                        name="calls_by_model_name",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["assistant", "started_at"],
                        name="calls_by_assistant",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["bot", "started_at"],
                        name="calls_by_bot",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["chat", "started_at"],
                        name="calls_by_chat",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["sender", "started_at"],
                        name="calls_by_sender",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["tool", "started_at"],
                        name="calls_by_tool",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["status", "started_at"],
                        name="calls_by_status",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["purpose", "started_at"],
                        name="calls_by_purpose",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["request_id"],
                        name="calls_by_request_id",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["response_id"],
                        name="calls_by_response_id",
                    ),
                    models.Index(
                        condition=models.Q(("totalled", True)),
                        fields=["provider_created_at"],
                        name="calls_by_provider_created_at",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ToolCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "model_call",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tool_calls",
                        to="chat.modelcall",
                        verbose_name="model call",
                    ),
                ),
                (
                    "turn",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tool_calls",
                        to="chat.turn",
                        verbose_name="turn",
                    ),
                ),
                ("call_id", models.CharField(max_length=200, verbose_name="the model's id for it")),
                ("name", models.CharField(max_length=200, verbose_name="tool")),
                ("raw_arguments", models.TextField(blank=True, verbose_name="arguments")),
                ("extras", models.JSONField(editable=False, null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Waiting"),
                            ("running", "Running"),
                            ("success", "Done"),
                            ("error", "Failed"),
                            ("unknown", "Outcome unknown"),
                        ],
                        default="pending",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("result", models.TextField(blank=True, verbose_name="result")),
                ("sources", models.JSONField(editable=False, null=True)),
                (
                    "approval",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("waiting", "Waiting for approval"),
                            ("approved", "Approved"),
                            ("denied", "Denied"),
                            ("expired", "Expired"),
                        ],
                        max_length=10,
                        verbose_name="approval",
                    ),
                ),
                (
                    "approver",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("nobody", "No approval"),
                            ("asker", "The asker approves"),
                            ("either", "The asker or an operator approves"),
                            ("operator", "An operator approves"),
                        ],
                        max_length=10,
                        verbose_name="who may answer",
                    ),
                ),
                ("expires_at", models.DateTimeField(null=True, verbose_name="expires")),
                (
                    "answered_by",
                    models.CharField(blank=True, max_length=200, verbose_name="answered by"),
                ),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                (
                    "duration_ms",
                    models.PositiveIntegerField(null=True, verbose_name="duration, ms"),
                ),
            ],
            options={
                "verbose_name": "tool call",
                "verbose_name_plural": "tool calls",
                "indexes": [
                    models.Index(
                        condition=models.Q(("expires_at__isnull", False)),
                        fields=["approval", "expires_at"],
                        name="approvals",
                    ),
                    models.Index(fields=["name", "id"], name="tool_calls_by_name"),
                    models.Index(fields=["status", "id"], name="tool_calls_by_status"),
                    models.Index(fields=["duration_ms"], name="tool_calls_by_duration"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[],
            options={
                "verbose_name": "approval",
                "verbose_name_plural": "approvals",
                "proxy": True,
                "default_permissions": ["view", "change"],
            },
            bases=("chat.toolcall",),
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "chat",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.chat",
                        verbose_name="chat",
                    ),
                ),
                (
                    "turn",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="chat.turn",
                        verbose_name="turn",
                    ),
                ),
                (
                    "about",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.conversation",
                    ),
                ),
                ("part", models.JSONField(null=True, verbose_name="content")),
                ("is_preview", models.BooleanField(default=False, verbose_name="is a preview")),
                (
                    "replaces",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.delivery",
                    ),
                ),
                ("place", models.JSONField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Waiting"),
                            ("sending", "Sending"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("unknown", "Outcome unknown"),
                            ("replaced", "Sent in another form"),
                            ("dismissed", "Dismissed"),
                        ],
                        default="pending",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                (
                    "platform_id",
                    models.CharField(blank=True, max_length=300, verbose_name="id on the channel"),
                ),
                ("attempts", models.PositiveIntegerField(default=0, verbose_name="attempts")),
                ("in_doubt", models.BooleanField(default=False)),
                ("error", models.TextField(blank=True, verbose_name="last error")),
                (
                    "queued_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="queued"),
                ),
                ("not_before", models.DateTimeField(null=True, verbose_name="next attempt")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
            ],
            options={
                "verbose_name": "delivery",
                "verbose_name_plural": "deliveries",
                "indexes": [
                    models.Index(
                        condition=models.Q(("ended_at__isnull", True)),
                        fields=["chat", "id"],
                        name="open_deliveries",
                    ),
                    models.Index(fields=["chat", "platform_id"], name="deliveries_by_platform_id"),
                    models.Index(
                        condition=models.Q(("error", ""), _negated=True),
                        fields=["status", "id"],
                        name="troubled_deliveries",
                    ),
                    models.Index(
                        condition=models.Q(("about__isnull", False)),
                        fields=["about"],
                        name="deliveries_by_subject",
                    ),
                    models.Index(
                        condition=models.Q(("replaces__isnull", False)),
                        fields=["replaces"],
                        name="deliveries_by_replaced",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ErrorGroup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("new", "New"),
                            ("returned", "Returned"),
                            ("resolved", "Resolved"),
                            ("muted", "Muted"),
                        ],
                        default="new",
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("stopped", "Stopped."),
                            ("rounds", "Paused after many tool calls."),
                            ("approval", "Paused to ask for approval."),
                            ("expired", "The request for approval expired, and nothing was run."),
                            ("length", "The answer reached its length limit."),
                            (
                                "rate_limit",
                                "Too many messages in a minute. Wait a moment, then retry.",
                            ),
                            (
                                "queue_full",
                                "Too many messages are waiting here. Let them finish, then retry.",
                            ),
                            ("paused", "This bot is switched off."),
                            ("chat_off", "The bot is switched off in this chat."),
                            ("too_old", "The message was too old to answer."),
                            ("blocked", "The sender or the group is blocked."),
                            ("not_allowed", "This bot is not open to you."),
                            (
                                "unapproved",
                                "This bot will answer once its operator has approved you.",
                            ),
                            ("from_bot", "The sender is a bot."),
                            ("streak", "That was a long talk. Let us rest for five minutes."),
                            ("forbidden", "You cannot use that command here."),
                            (
                                "budget",
                                "Sorry, the allowance for answers is used up for now. Please try later.",
                            ),
                            (
                                "filtered",
                                "Sorry, I cannot answer a message with those words in it.",
                            ),
                            ("hook", "A plugin declined the message."),
                            ("silence", "The assistant had nothing to add."),
                            (
                                "with_staff",
                                "A person is looking after this conversation, and will answer.",
                            ),
                            ("no_model", "No model has been chosen yet."),
                            (
                                "too_long",
                                "This message is too long for the model. Shorten it, or split it up.",
                            ),
                            ("unreachable", "The model could not be reached."),
                            ("timeout", "The model took too long to answer."),
                            ("busy", "The model's service is busy or failing."),
                            ("cut", "The model's answer was cut off."),
                            ("bad_key", "The model's service refused the key."),
                            ("no_credit", "The model's account is out of credit."),
                            ("not_found", "The model was not found at its address."),
                            ("overflow", "The conversation does not fit in the model's window."),
                            ("rejected", "The model's service refused the request."),
                            ("moderated", "The model's service would not answer this message."),
                            ("withheld", "The answer was withheld by a word filter."),
                            ("garbled", "The model's answer could not be read."),
                            ("empty", "The model gave an empty answer."),
                            ("retired", "The model's service has closed this API."),
                            ("voice", "I could not listen to that voice message. Please type it."),
                            ("download", "The local model could not be downloaded."),
                            ("local", "The local model could not run."),
                            ("connection", "A bot could not connect."),
                            (
                                "bad_event",
                                "An event from a platform could not be read, and was skipped.",
                            ),
                            ("unsent", "A message could not be sent."),
                            ("unconfirmed", "A message may or may not have been sent."),
                            ("unfetched", "A file or a quoted message could not be fetched."),
                            ("unalerted", "An alert could not be sent."),
                            ("plugin", "A plugin failed."),
                            ("tool", "A tool failed."),
                            (
                                "crashed",
                                "nbot stopped three times while answering this, and gave up.",
                            ),
                            ("internal", "Something went wrong inside nbot."),
                        ],
                        max_length=20,
                        verbose_name="cause",
                    ),
                ),
                ("source", models.CharField(max_length=300, verbose_name="where")),
                ("count", models.PositiveIntegerField(default=0, verbose_name="count")),
                ("trend", models.JSONField(default=dict)),
                (
                    "first_seen",
                    models.DateTimeField(
                        default=django.utils.timezone.now, verbose_name="first seen"
                    ),
                ),
                (
                    "last_seen",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, verbose_name="last seen"
                    ),
                ),
            ],
            options={
                "verbose_name": "error",
                "verbose_name_plural": "errors",
                "constraints": [
                    models.UniqueConstraint(fields=("reason", "source"), name="error_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="ErrorEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="chat.errorgroup",
                        verbose_name="error",
                    ),
                ),
                (
                    "reference",
                    models.CharField(
                        default=chat.models.errors.new_reference,
                        max_length=12,
                        unique=True,
                        verbose_name="reference",
                    ),
                ),
                (
                    "turn",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="errors",
                        to="chat.turn",
                        verbose_name="turn",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.identity",
                    ),
                ),
                ("detail", models.TextField(verbose_name="detail")),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="time"),
                ),
            ],
            options={
                "verbose_name": "error event",
                "verbose_name_plural": "error events",
                "indexes": [
                    models.Index(fields=["group", "id"], name="events_in_order"),
                    models.Index(fields=["group", "sender"], name="events_by_sender"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "chat",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.chat",
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="chat.conversation",
                    ),
                ),
                (
                    "turn",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="chat.turn",
                    ),
                ),
                (
                    "root",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.turn",
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        default=chat.models.messages.new_key, editable=False, max_length=200
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("user", "User"),
                            ("assistant", "Assistant"),
                            ("command", "Command"),
                            ("notice", "Notice"),
                        ],
                        max_length=10,
                        verbose_name="role",
                    ),
                ),
                ("content", models.TextField(blank=True, verbose_name="text")),
                (
                    "timestamp",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="time"),
                ),
                ("channel", models.CharField(blank=True, editable=False, max_length=200)),
                ("user_id", models.CharField(blank=True, editable=False, max_length=200)),
                ("metadata", models.JSONField(null=True, verbose_name="metadata")),
                ("reply_to", models.CharField(blank=True, editable=False, max_length=200)),
                ("quote", models.TextField(blank=True, verbose_name="quoted text")),
                ("quote_source", models.JSONField(editable=False, null=True)),
                ("speaker", models.CharField(blank=True, editable=False, max_length=300)),
                ("context", models.TextField(blank=True, editable=False)),
                (
                    "supersedes",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.message",
                    ),
                ),
                ("is_indexed", models.BooleanField(default=False, editable=False)),
                ("has_attachments", models.BooleanField(default=False, editable=False)),
                (
                    "tool_branch",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.turn",
                    ),
                ),
            ],
            options={
                "verbose_name": "message",
                "verbose_name_plural": "messages",
                "indexes": [
                    models.Index(fields=["conversation", "root", "id"], name="history"),
                    models.Index(
                        condition=models.Q(("is_indexed", False)), fields=["id"], name="to_index"
                    ),
                    models.Index(
                        condition=models.Q(("supersedes__isnull", False)),
                        fields=["supersedes"],
                        name="messages_by_superseded",
                    ),
                    models.Index(
                        condition=models.Q(("tool_branch__isnull", False)),
                        fields=["tool_branch"],
                        name="messages_by_tool_branch",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("chat", "key"), name="message_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="MessageWords",
            fields=[
                (
                    "message",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="chat.message",
                    ),
                ),
                ("words", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                (
                    "owner",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.identity",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="chat.message",
                    ),
                ),
                (
                    "tool_call",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="chat.toolcall",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.conversation",
                    ),
                ),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("image", "Image"),
                            ("file", "File"),
                            ("audio", "Audio"),
                            ("video", "Video"),
                        ],
                        max_length=10,
                        verbose_name="type",
                    ),
                ),
                (
                    "filename",
                    models.CharField(blank=True, max_length=255, verbose_name="file name"),
                ),
                ("mime_type", models.CharField(blank=True, max_length=255)),
                ("url", models.TextField(blank=True)),
                ("source", models.JSONField(null=True)),
                ("size", models.BigIntegerField(default=0, verbose_name="size")),
                ("disk_bytes", models.BigIntegerField(default=0)),
                (
                    "file",
                    models.FileField(blank=True, upload_to=chat.models.messages.generated_name),
                ),
                (
                    "reading",
                    models.CharField(
                        choices=[
                            ("text", "Read as text."),
                            ("image", "Read as an image."),
                            ("binary", "The assistant cannot read this kind of file."),
                            ("old_word", "This is an old Office format. Save it as .docx or PDF."),
                            ("encrypted", "This document has a password. Save it without one."),
                            ("corrupt", "This document is damaged, and cannot be read."),
                            ("scanned", "This document has no text. It may be a scan."),
                            (
                                "expanding",
                                "This document is too large to read once it is unpacked.",
                            ),
                            ("empty", "This file is empty."),
                            ("broken", "This image is damaged, or of a kind that cannot be read."),
                            ("huge", "This image has too many pixels to be read."),
                            ("link", "Only the address was given, and it was not opened."),
                            ("remote", "This file has not been downloaded."),
                            ("lost", "This file could not be downloaded."),
                            ("too_large", "This file is too large to download."),
                            ("removed", "This file was removed to save space."),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "readable",
                    models.FileField(blank=True, upload_to=chat.models.messages.generated_name),
                ),
                ("format", models.CharField(blank=True, max_length=10)),
                ("description", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "verbose_name": "attachment",
                "verbose_name_plural": "attachments",
                "indexes": [
                    models.Index(
                        condition=models.Q(("workspace__isnull", False)),
                        fields=["workspace"],
                        name="attachments_by_workspace",
                    ),
                    models.Index(
                        condition=models.Q(
                            ("message__isnull", True),
                            ("tool_call__isnull", True),
                            ("workspace__isnull", True),
                        ),
                        fields=["created_at"],
                        name="unsent_uploads",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Feedback",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="feedback",
                        to="chat.message",
                    ),
                ),
                (
                    "giver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="chat.identity"
                    ),
                ),
                ("positive", models.BooleanField()),
            ],
            options={
                "verbose_name": "feedback",
                "verbose_name_plural": "feedback",
                "constraints": [
                    models.UniqueConstraint(fields=("message", "giver"), name="one_thumb_each")
                ],
            },
        ),
        migrations.CreateModel(
            name="Fact",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "identity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="facts",
                        to="chat.identity",
                        verbose_name="person",
                    ),
                ),
                ("text", models.CharField(max_length=300, verbose_name="fact")),
                (
                    "group",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.chat",
                        verbose_name="learned in",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.message",
                    ),
                ),
                (
                    "learned_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="time"),
                ),
            ],
            options={
                "verbose_name": "memory",
                "verbose_name_plural": "memories",
            },
        ),
        migrations.CreateModel(
            name="WordFilter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "direction",
                    models.CharField(
                        choices=[
                            ("both", "Messages and answers"),
                            ("in", "People's messages"),
                            ("out", "The assistant's answers"),
                        ],
                        default="both",
                        max_length=4,
                        verbose_name="applies to",
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[("mask", "Mask the word"), ("block", "Block the whole message")],
                        default="mask",
                        max_length=5,
                        verbose_name="action",
                    ),
                ),
                (
                    "bot",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.bot",
                        verbose_name="only this bot",
                    ),
                ),
                (
                    "words",
                    models.TextField(
                        help_text="One to a line, or separated by commas. Case and width are ignored, and a word in Latin letters matches only as a whole word.",
                        validators=[chat.models.filters.validate_words],
                        verbose_name="words",
                    ),
                ),
            ],
            options={
                "verbose_name": "word filter",
                "verbose_name_plural": "word filters",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Collection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "embedding_model",
                    models.ForeignKey(
                        blank=True,
                        help_text="Unset: search by keywords alone. Changing it indexes everything again.",
                        limit_choices_to={"makes_embeddings": True},
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="chat.languagemodel",
                        verbose_name="embedding model",
                    ),
                ),
                (
                    "least_similarity",
                    models.FloatField(
                        default=0.4,
                        help_text="For a passage that shares no keyword with the question.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="least similarity",
                    ),
                ),
                (
                    "assistants",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Anyone who may talk to these can learn what is in it.",
                        related_name="collections",
                        to="chat.assistant",
                        verbose_name="assistants",
                    ),
                ),
            ],
            options={
                "verbose_name": "collection",
                "verbose_name_plural": "collections",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="CollectionState",
            fields=[
                (
                    "collection",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="state",
                        serialize=False,
                        to="chat.collection",
                    ),
                ),
                ("passages", models.BigIntegerField(default=0)),
                ("terms", models.BigIntegerField(default=0)),
                ("embedder", models.TextField(blank=True)),
                ("generation", models.PositiveIntegerField(default=0)),
                ("dimensions", models.PositiveIntegerField(default=0)),
                ("revision", models.BigIntegerField(default=0)),
                ("problem", models.TextField(blank=True)),
                ("embed_after", models.DateTimeField(default=django.utils.timezone.now)),
                ("lease", models.CharField(blank=True, max_length=32)),
                ("leased_until", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Document",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "collection",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="documents",
                        to="chat.collection",
                        verbose_name="collection",
                    ),
                ),
                ("name", models.CharField(max_length=2000, verbose_name="name")),
                ("is_url", models.BooleanField(default=False)),
                ("title", models.CharField(blank=True, max_length=300, verbose_name="title")),
                ("file", models.FileField(blank=True, upload_to=chat.models.knowledge.stored_name)),
                ("size", models.BigIntegerField(default=0, verbose_name="size")),
                ("digest", models.CharField(blank=True, max_length=64)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Being read"),
                            ("done", "Ready"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("reading", models.CharField(blank=True, max_length=10)),
                ("detail", models.TextField(blank=True)),
                ("version", models.PositiveIntegerField(default=1)),
                ("live_version", models.PositiveIntegerField(default=0)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("passage_count", models.PositiveIntegerField(default=0, verbose_name="passages")),
                (
                    "added_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="added"),
                ),
            ],
            options={
                "verbose_name": "document",
                "verbose_name_plural": "documents",
                "indexes": [
                    models.Index(fields=["status", "collection"], name="documents_by_status")
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("collection", "name"), name="document_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "collection",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="chat.collection",
                    ),
                ),
                (
                    "document",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="passages",
                        to="chat.document",
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("heading", models.TextField(blank=True)),
                ("page", models.PositiveIntegerField(null=True)),
                ("text", models.TextField()),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["document", "version"], name="passages_by_version")
                ],
            },
        ),
        migrations.CreateModel(
            name="PassageWords",
            fields=[
                (
                    "passage",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="terms",
                        serialize=False,
                        to="chat.passage",
                    ),
                ),
                ("words", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="PassageVector",
            fields=[
                (
                    "passage",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="embedding",
                        serialize=False,
                        to="chat.passage",
                    ),
                ),
                (
                    "collection",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="chat.collection",
                    ),
                ),
                ("generation", models.PositiveIntegerField(default=0)),
                ("vector", models.BinaryField()),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["collection", "generation"], name="vectors_by_generation")
                ],
            },
        ),
        migrations.CreateModel(
            name="Term",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "collection",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.collection",
                    ),
                ),
                ("term", models.TextField()),
                ("passages", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("collection", "term"), name="term_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="Miss",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "turn",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.turn",
                        verbose_name="turn",
                    ),
                ),
                ("question", models.TextField(verbose_name="question")),
                (
                    "asked_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="time"),
                ),
            ],
            options={
                "verbose_name": "question that found nothing",
                "verbose_name_plural": "questions that found nothing",
                "default_permissions": ["view", "delete"],
            },
        ),
        migrations.CreateModel(
            name="LinkAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "identity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.identity",
                    ),
                ),
                ("digest", models.CharField(blank=True, db_index=True, max_length=64)),
                (
                    "conversation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.conversation",
                    ),
                ),
                (
                    "claimant",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.identity",
                    ),
                ),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="McpServer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="The model sees it in each tool's name.",
                        max_length=20,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9-]+\\Z", "Use Latin letters, digits and hyphens."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "url",
                    models.CharField(
                        blank=True,
                        max_length=500,
                        validators=[chat.models.validators.validate_address],
                        verbose_name="address",
                    ),
                ),
                (
                    "command",
                    models.CharField(
                        blank=True,
                        help_text="Such as uvx mcp-server-time. It runs on this machine, with nbot's rights.",
                        max_length=2000,
                        verbose_name="or a command",
                    ),
                ),
                ("sealed_secrets", models.TextField(blank=True, editable=False)),
                (
                    "timeout",
                    models.PositiveIntegerField(
                        default=60,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                        verbose_name="seconds to wait for a tool",
                    ),
                ),
            ],
            options={
                "verbose_name": "MCP server",
                "verbose_name_plural": "MCP servers",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="McpTool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "server",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tools",
                        to="chat.mcpserver",
                    ),
                ),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                ("alias", models.CharField(max_length=64, unique=True)),
                ("description", models.TextField(blank=True, verbose_name="description")),
                ("schema", models.JSONField()),
                ("enabled", models.BooleanField(default=False, verbose_name="enabled")),
                (
                    "read_only",
                    models.BooleanField(default=False, verbose_name="has no side effects"),
                ),
            ],
            options={
                "verbose_name": "MCP tool",
                "verbose_name_plural": "MCP tools",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="PromptPiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chat.conversation",
                    ),
                ),
                ("digest", models.CharField(max_length=32, unique=True)),
                ("content", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Replay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "turn",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="replays",
                        to="chat.turn",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.languagemodel",
                    ),
                ),
                ("prompt", models.TextField(blank=True)),
                ("by", models.CharField(max_length=200)),
                ("text", models.TextField(blank=True)),
                ("tools", models.JSONField(default=list)),
                ("calls", models.JSONField(default=list)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "default_permissions": ["add"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="schedules",
                        to="chat.conversation",
                        verbose_name="conversation",
                    ),
                ),
                (
                    "creator",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="schedules",
                        to="chat.identity",
                        verbose_name="made by",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("text", "Send this text"),
                            ("prompt", "Have the assistant answer this prompt"),
                        ],
                        default="text",
                        max_length=6,
                        verbose_name="kind",
                    ),
                ),
                (
                    "text",
                    models.TextField(
                        validators=[django.core.validators.MaxLengthValidator(4000)],
                        verbose_name="text",
                    ),
                ),
                (
                    "cron",
                    models.CharField(
                        blank=True,
                        help_text="Minute, hour, day, month and weekday: 0 8 * * 1-5 is weekdays at 8.",
                        max_length=100,
                        validators=[chat.models.schedules.validate_cron],
                        verbose_name="or repeat",
                    ),
                ),
                (
                    "zone",
                    models.CharField(
                        max_length=64,
                        validators=[chat.models.schedules.validate_zone],
                        verbose_name="time zone",
                    ),
                ),
                ("due_at", models.DateTimeField(blank=True, null=True, verbose_name="next run")),
                (
                    "last_run_at",
                    models.DateTimeField(editable=False, null=True, verbose_name="last run"),
                ),
            ],
            options={
                "verbose_name": "schedule",
                "verbose_name_plural": "schedules",
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["due_at"],
                        name="schedules_due",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="DailyUsage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("key", models.CharField(blank=True, max_length=300)),
                ("calls", models.BigIntegerField(default=0)),
                ("failed", models.BigIntegerField(default=0)),
                ("latencies", models.JSONField(default=dict)),
                (
                    "split",
                    models.CharField(
                        choices=[
                            ("model", "Model"),
                            ("assistant", "Assistant"),
                            ("bot", "Bot"),
                            ("chat", "Chat"),
                            ("person", "Person"),
                            ("tool", "Tool"),
                        ],
                        max_length=10,
                    ),
                ),
                ("identity", models.BigIntegerField(default=0)),
                ("estimated", models.BigIntegerField(default=0)),
                ("unpriced", models.BigIntegerField(default=0)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("cached_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("reasoning_tokens", models.BigIntegerField(default=0)),
                ("usd", models.BigIntegerField(default=0)),
                ("cny", models.BigIntegerField(default=0)),
            ],
            options={
                "verbose_name": "usage",
                "verbose_name_plural": "usage",
                "default_permissions": ["view"],
                "indexes": [
                    models.Index(
                        fields=[
                            "split",
                            "key",
                            "day",
                            "calls",
                            "input_tokens",
                            "output_tokens",
                            "usd",
                            "cny",
                        ],
                        name="usage_by_key",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("split", "day", "key", "identity"), name="usage_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="DailyActivity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("key", models.CharField(blank=True, max_length=300)),
                ("calls", models.BigIntegerField(default=0)),
                ("failed", models.BigIntegerField(default=0)),
                ("latencies", models.JSONField(default=dict)),
                (
                    "subject",
                    models.CharField(
                        choices=[("messages", "Messages"), ("tool", "Tool")], max_length=10
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("subject", "day", "key"), name="activity_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="WorkspaceFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="chat.conversation",
                    ),
                ),
                ("path", models.CharField(max_length=300)),
                (
                    "content",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="names",
                        to="chat.attachment",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("conversation", "path"), name="path_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="FileChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="chat.workspacefile",
                    ),
                ),
                (
                    "tool_call",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="chat.toolcall",
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("created", "Created"),
                            ("modified", "Changed"),
                            ("deleted", "Deleted"),
                        ],
                        max_length=10,
                    ),
                ),
                ("path", models.CharField(max_length=300)),
                ("diff", models.TextField(blank=True)),
                (
                    "before",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chat.attachment",
                    ),
                ),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("undone_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="bot",
            name="staff_chat",
            field=models.ForeignKey(
                blank=True,
                help_text="It is told, and anyone in it can answer by replying. Any bot's chat will do.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="chat.chat",
                verbose_name="staff chat",
            ),
        ),
        migrations.CreateModel(
            name="DiscardedFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("due_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ProviderWait",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("process", models.BigIntegerField()),
                (
                    "asked_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="chat.provider",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("provider", "process"), name="one_place")
                ],
            },
        ),
    ]
