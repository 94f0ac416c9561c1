"""Well-known services, as data: where each is, and how it is told whether to think."""

from dataclasses import dataclass

from django.utils.functional import Promise
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from chat.chat_models import Json
from chat.models import Provider

Switch = dict[bool, Json]
EFFORT: Switch = {True: {"reasoning_effort": "medium"}, False: {"reasoning_effort": "none"}}
TYPED: Switch = {True: {"thinking": {"type": "enabled"}}, False: {"thinking": {"type": "disabled"}}}
FLAG: Switch = {on: {"enable_thinking": on} for on in (True, False)}
TEMPLATE: Switch = {on: {"chat_template_kwargs": FLAG[on]} for on in (True, False)}
NESTED: Switch = {on: {"reasoning": {"enabled": on}} for on in (True, False)}
CHINA, ABROAD = _("mainland China"), _("international")


@dataclass(frozen=True)
class Preset:
    service: str
    base_url: str
    thinking: Switch
    region: Promise | None = None
    protocol: str = "openai"

    @property
    def label(self) -> str:
        return (
            str(format_lazy("{} ({})", self.service, self.region)) if self.region else self.service
        )


PRESETS = {
    "tokenhub": Preset("Tencent TokenHub", "https://tokenhub.tencentmaas.com/v1", TYPED, CHINA),
    "tokenhub-intl": Preset(
        "Tencent TokenHub", "https://tokenhub-intl.tencentcloudmaas.com/v1", TYPED, ABROAD
    ),
    "deepseek": Preset("DeepSeek", "https://api.deepseek.com", TYPED),
    "qwen": Preset("Qwen", "https://dashscope.aliyuncs.com/compatible-mode/v1", FLAG, CHINA),
    "qwen-intl": Preset(
        "Qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", FLAG, ABROAD
    ),
    "moonshot": Preset("Moonshot", "https://api.moonshot.cn/v1", TYPED, CHINA),
    "moonshot-intl": Preset("Moonshot", "https://api.moonshot.ai/v1", TYPED, ABROAD),
    "zhipu": Preset("Zhipu", "https://open.bigmodel.cn/api/paas/v4", TYPED, CHINA),
    "zhipu-intl": Preset("Zhipu", "https://api.z.ai/api/paas/v4", TYPED, ABROAD),
    "siliconflow": Preset("SiliconFlow", "https://api.siliconflow.cn/v1", FLAG, CHINA),
    "siliconflow-intl": Preset("SiliconFlow", "https://api.siliconflow.com/v1", FLAG, ABROAD),
    "openai": Preset("OpenAI", "https://api.openai.com/v1", EFFORT),
    "anthropic": Preset("Anthropic", "https://api.anthropic.com", {}, protocol="anthropic"),
    "gemini": Preset("Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", EFFORT),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1", NESTED),
    "ollama": Preset("Ollama", "http://localhost:11434/v1", EFFORT),
    "llamacpp": Preset("llama.cpp", "http://localhost:8080/v1", TEMPLATE),
    "vllm": Preset("vLLM", "http://localhost:8000/v1", TEMPLATE),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1", EFFORT),
}


def preset_of(provider: Provider) -> Preset | None:
    """The one that was chosen, or else the one at this address."""
    at_address = (p for p in PRESETS.values() if p.base_url == provider.base_url.rstrip("/"))
    return PRESETS.get(provider.preset) or next(at_address, None)
