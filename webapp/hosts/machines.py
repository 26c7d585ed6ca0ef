"""What an agent reports of its machine."""

from pydantic import Field

from search_engine.latency.spec import PROVIDER_TITLES, RUNTIME_TITLES, Target
from search_engine.schema import Name, Spec


class Machine(Spec):
    """`runtimes` has each runtime's version, and `providers` what each can run on."""

    processor: Name
    cores: int | None
    accelerators: tuple[Name, ...] = Field(default=(), max_length=64)
    runtimes: dict[Name, Name] = Field(max_length=16)
    providers: dict[Name, tuple[Name, ...]] = Field(default={}, max_length=16)

    def providers_of(self, runtime: str) -> tuple[str, ...]:
        return self.providers.get(runtime, ("cpu",)) if runtime in self.runtimes else ()

    @property
    def summaries(self) -> list[str]:
        return [
            f"{RUNTIME_TITLES.get(name, name)} {version} on "
            + ", ".join(PROVIDER_TITLES.get(provider, provider) for provider in self.providers_of(name))
            for name, version in self.runtimes.items()
        ]

    @property
    def reference_target(self) -> Target:
        if self.accelerators and "cuda" in self.providers_of("onnxruntime"):
            return Target(provider="cuda")
        return Target(runtime=next((name for name in RUNTIME_TITLES if name in self.runtimes), "onnxruntime"))
