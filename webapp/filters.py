"""Template filters for the product's numbers."""

from django import template

from search_engine.reports.view import format_epochs
from search_engine.strategies.reward import Cost, format_cost

register = template.Library()
NOTHING = "–"


@register.filter
def percent(share: float | None) -> str:
    return f"{share:.1%}" if isinstance(share, float | int) else NOTHING


@register.filter
def interval(ends: tuple[float, float]) -> str:
    return f"{100 * ends[0]:.1f} to {ends[1]:.1%}"


@register.filter
def cost(value: float | None, kind: Cost = "latency_ms") -> str:
    return format_cost(value, kind) if value else NOTHING


@register.filter
def compact(count: int) -> str:
    return format_cost(count, "macs").split()[0]


register.filter("epochs", format_epochs)


@register.filter
def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
