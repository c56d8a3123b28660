"""The Stepper's toolbar."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets

from ..model.clock import show_moment
from ..service.markup import shortened, tag
from .boxes import box, button
from .panel import Panel

if TYPE_CHECKING:
    from .stepper import Stepper

_STRIDES = {"1 event": 1, "10 events": 10, "100 events": 100} | {
    each: each for each in ("1 s", "10 s", "1 min", "10 min", "1 h")
}
_SPEEDS = {f"{steps} a second": 1000 // steps for steps in (1, 2, 5, 10, 20)}
_MOST_SUGGESTIONS = 1000


class Controls:
    def __init__(
        self, stepper: Stepper, tracks: Sequence[str], guard: Callable[..., Callable[..., None]]
    ) -> None:
        self._stepper, self._is_showing = stepper, False
        self._stride = _dropdown("stride", "by", list(_STRIDES.items()), 1)
        self._target = _dropdown("target", "", [], None)
        self._play = ipywidgets.Play(
            max=2**31 - 1, interval=200, show_repeat=False, _dom_classes=("ge-play",)
        )
        speed = _dropdown("speed", "", list(_SPEEDS.items()), 200)
        self._slider = ipywidgets.IntSlider(max=len(stepper), readout=False, _dom_classes=("ge-slider",))
        self._track = ipywidgets.Combobox(
            placeholder="Follow a track",
            options=[track for track in tracks[:_MOST_SUGGESTIONS] if track.replace("-", "").isalnum()],
            continuous_update=False,
            _dom_classes=("ge-follow",),
        )
        self._status = Panel("status")

        def watch(widget: ipywidgets.Widget, react: Callable[[Any], object]) -> None:
            guarded = guard(react)
            widget.observe(lambda change: None if self._is_showing else guarded(change), "value")

        watch(self._slider, lambda change: stepper.seek(change["new"]))
        watch(self._track, lambda change: stepper.follow(change["new"].strip() or None))
        watch(self._play, self._played)
        watch(speed, lambda change: setattr(self._play, "interval", change["new"]))
        moving = box(
            "group",
            button("◀ Back", "Step back", "back", guard(lambda: self._step(-1))),
            self._play,
            button("Step ▶", "Step forward", "step", guard(lambda: self._step(1))),
            self._stride,
            speed,
        )
        jumping = box(
            "group",
            button("◀", "Jump to the previous one", "previous", guard(lambda: self._jump(True))),
            self._target,
            button("Next ▶", "Jump to the next one", "next", guard(lambda: self._jump(False))),
        )
        following = [self._track] if tracks else []
        self.widget = box(
            "controls", box("bar", moving, jumping), box("bar", self._slider, self._status, *following)
        )

    def offer(self, targets: dict[tuple[str, str | None], int]) -> None:
        """What can be jumped to, and how many there are of each."""
        chosen = self._target.value
        self._target.options = [
            (f"{kind}{'' if node is None else f' at {shortened(node, 28)}'} ({count:,})", (kind, node))
            for (kind, node), count in targets.items()
        ]
        self._target.value = chosen if chosen in targets else next(iter(targets), None)

    def show(self, position: int, clock: int | None, track: str | None) -> None:
        self._is_showing = True
        try:
            self._slider.value, self._track.value = position, track or ""
        finally:
            self._is_showing = False
        when = "" if clock is None else f" · {show_moment(clock)} UTC"
        self._status.show(tag("b", f"{position:,}"), f" of {len(self._stepper):,} played{when}")

    def _step(self, count: int) -> None:
        stride = self._stride.value
        if isinstance(stride, int):
            self._stepper.step(count * stride)
        else:
            self._stepper.step(count, by=stride)

    def _played(self, change: dict[str, Any]) -> None:
        # A busy kernel misses ticks, so go as far as the counter has.
        before = self._stepper.position
        self._step(max(change["new"] - change["old"], 0))
        if self._stepper.position == before:
            self._play.playing = False

    def _jump(self, back: bool) -> None:
        if self._target.value is not None and not self._stepper.jump(*self._target.value, back=back):
            self._status.show(f"There is no {'earlier' if back else 'later'} {self._target.value[0]}.")


def _dropdown(kind: str, words: str, options: list[tuple[str, Any]], value: Any) -> ipywidgets.Dropdown:
    return ipywidgets.Dropdown(options=options, value=value, description=words, _dom_classes=(f"ge-{kind}",))
