"""Turns the settings into what the engine, planning and the loop are given. None of those reads settings itself."""

import time
from collections.abc import Callable

from placement.engine.decide import Engine
from placement.planning.situation import PlanningOptions
from placement.scheduler.loop import LoopOptions, RateLimits
from placement.settings import Settings

SUGGESTION_SECONDS = 1.5


def build_engine(settings: Settings, profile: str | None = None) -> Engine:
    """`profile` stands in for the default one."""
    return Engine(settings.profiles, profile or settings.default_profile)


def daemon_options(settings: Settings) -> LoopOptions:
    limits = RateLimits(settings.moves_per_minute, settings.failovers_per_minute)
    return LoopOptions(_planning(settings), settings.batch_size, limits)


def preview_options(settings: Settings, *, as_karmada_alone: bool = False) -> LoopOptions:
    """A preview shows where things end: it waits neither for the rate limit nor for the members."""
    planning = _planning(settings, waits=False, as_karmada_alone=as_karmada_alone)
    return LoopOptions(planning, settings.batch_size, limits=None)


def decides_as_by_default(settings: Settings) -> bool:
    """Whether a preview with these settings gives what one with none does."""
    stock = Settings.model_construct()
    has_own_profiles = bool(settings.profiles) or settings.default_profile != stock.default_profile
    return not has_own_profiles and _planning(settings) == _planning(stock)


def time_for_suggestions() -> Callable[[], bool]:
    """Says whether a search that begins now may go on. It counts this thread's work, so a busy host cuts none short."""
    end = time.thread_time() + SUGGESTION_SECONDS
    return lambda: time.thread_time() < end


def _planning(settings: Settings, *, waits: bool = True, as_karmada_alone: bool = False) -> PlanningOptions:
    return PlanningOptions(
        failover_toleration_seconds=settings.failover_toleration_seconds,
        grace_period_seconds=settings.grace_period_seconds,
        backoff_seconds=settings.backoff_seconds,
        max_backoff_seconds=settings.max_backoff_seconds,
        nomination_timeout_seconds=settings.nomination_timeout_seconds,
        waits=waits,
        as_karmada_alone=as_karmada_alone,
    )
