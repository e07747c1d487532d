"""Run one scenario in a world of its own, and give the verdict."""

import time
import traceback
from dataclasses import dataclass
from typing import Any

from toolkit.errors import ConfigError, describe
from toolkit.harness.checker.history import Failed, History, Inconclusive, Verdict
from toolkit.harness.running.catalogue import Scenario
from toolkit.harness.stack import Stack
from toolkit.harness.subject.subjects import Subject
from toolkit.harness.world import Options
from toolkit.harness.world.opening import open_world


@dataclass(frozen=True)
class Result:
    scenario: Scenario
    seed: int
    verdict: Verdict
    reason: str
    seconds: float
    history: History

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.scenario.name,
            "verdict": self.verdict,
            "reason": self.reason,
            "seed": self.seed,
            "seconds": self.seconds,
            "checks": self.history.checks,
            "coverage": self.history.coverage,
        }


def run_scenario(
    stack: Stack, subject: Subject, scenario: Scenario, options: Options, seed: int, history: History
) -> Result:
    """Raises ConfigError if the config, the dump or the worker's command is wrong, as no scenario could run."""
    started, obstacle, has_begun = time.monotonic(), None, False
    try:
        with open_world(stack, subject, scenario.settings, scenario.needs, options, seed, history) as world:
            has_begun = True
            scenario.run(world)
    except Failed:
        pass
    except Inconclusive as reason:
        obstacle = str(reason)
    except Exception as error:
        if isinstance(error, ConfigError) and not has_begun and scenario.needs.servers == "shared":
            raise
        history.logs["traceback"] = traceback.format_exc()
        obstacle = f"The scenario broke off{_place(error, scenario)}: {describe(error)}"
    return Result(scenario, seed, *history.judge(obstacle), round(time.monotonic() - started, 1), history)


def exit_code(results: list[Result]) -> int:
    verdicts = {result.verdict for result in results}
    return 1 if "failed" in verdicts else 3 if "inconclusive" in verdicts else 0


def _place(error: Exception, scenario: Scenario) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(scenario.path)]
    return f" at line {lines[-1]} of {scenario.path.name}" if lines else " during its set-up"
