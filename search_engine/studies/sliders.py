"""One scaled network, as sliders or options choose it."""

from pydantic import Field

from search_engine.architecture.scaling import PAPER_BASES, Factor, Scale
from search_engine.architecture.spec import Architecture
from search_engine.errors import InputError
from search_engine.schema import Spec


class Sliders(Spec):
    """Compound scaling by `phi`, and the three factors on top of that."""

    phi: float = Field(default=0, ge=-10, le=10)
    depth: Factor = 1
    width: Factor = 1
    resolution: Factor = 1
    alpha: Factor = PAPER_BASES.depth
    beta: Factor = PAPER_BASES.width
    gamma: Factor = PAPER_BASES.resolution

    @property
    def total(self) -> Scale:
        compound = Scale(depth=self.alpha, width=self.beta, resolution=self.gamma).power(self.phi)
        return Scale.parse({name: factor * getattr(self, name) for name, factor in compound})

    def scaled(self, base: Architecture) -> Architecture:
        try:
            return self.total.apply(base)
        except InputError as error:
            raise InputError(f"Scaled so far, the network is past its limits: {str(error).split(';')[0]}.") from None
