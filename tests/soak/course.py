"""One run, from the first process to the report."""

import logging
import os
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path

import runner
from checks import some
from history import RunError
from soak import audit, report
from soak.accounts import Ledger, Tally
from soak.actors import SETBACKS
from soak.clock import Clock
from soak.doubts import ASKED, RECOVERED
from soak.estate import Estate
from soak.plan import arrange
from soak.stage import CutShortError, Phase, Stage
from soak.strikes import Strikes
from soak.watch import Watch

# In a shorter run, memory and disk are still warming up, and a rare case may not arise.
LEAST_JUDGED_MINUTES = 20


class Course:
    def __init__(self, minutes: float, seed: int, pace: float) -> None:
        self.seconds, self.seed, self.pace = minutes * 60, seed, pace
        self.is_judged_fully = minutes >= LEAST_JUDGED_MINUTES
        self.clock = Clock()
        self.cpu_before = cpu_seconds()
        self.findings: list[str] = []
        self.sections: list[str] = []

    def findings_in(self, directory: Path) -> list[str]:
        for library in ("asyncio", "mail.log", "proton"):
            logging.getLogger(library).setLevel(logging.ERROR)
        self.clock.start()
        try:
            with ExitStack() as cleanup:
                # The harnesses' web servers write a line there for each request.
                chatter = cleanup.enter_context((directory / "servers.log").open("w"))
                cleanup.enter_context(redirect_stderr(chatter))
                stage = Stage(Estate(self.clock, directory, cleanup), self.seed, self.pace)
                self.hold(stage)
        except (RunError, *SETBACKS) as error:
            self.findings.append(str(error))
        except KeyboardInterrupt:
            self.findings.append("interrupted")
        return self.findings

    def hold(self, stage: Stage) -> None:
        strikes, watch = Strikes(stage, self.seconds), Watch(stage, self.seconds)
        try:
            self.begin(stage)
            watch.start()
            strikes.inflict()
            self.findings += audit.drain(stage, watch.stall_seconds)
            if not self.findings:
                audit.shut_down(stage)
            if self.is_judged_fully:
                self.findings += [it for level in watch.levels for it in level.growth()]
                unseen = [it for it in (ASKED, RECOVERED) if not stage.witnessed[it]]
                self.findings += some("the faults were too gentle; there were no", unseen)
        except CutShortError:
            logging.info("The run is cut short")
        finally:
            self.findings += [*stage.findings, *audit.logged_trouble(stage)]
            if stage.phase is not Phase.OVER:
                audit.keep_state(stage)
            stage.phase = Phase.OVER
            self.describe(stage, strikes, watch)

    def begin(self, stage: Stage) -> None:
        stage.estate.found()
        arrange(stage)
        stage.wait("GROUP to be whole", stage.estate.group.is_whole)
        for worker in stage.workers:
            worker.start()
        for actor in stage.actors:
            actor.start()
        logging.info("%d clients are at work", len(stage.actors))

    def describe(self, stage: Stage, strikes: Strikes, watch: Watch) -> None:
        accounted = sum(it.consumed for it in stage.accounts if isinstance(it, Ledger))
        accounted += sum(it.floor for it in stage.accounts if isinstance(it, Tally))
        self.sections = [
            f"{accounted:,} messages were accounted for, through {strikes.counts.total()} faults.",
            report.levels(watch.levels, are_judged=self.is_judged_fully),
            report.counts("Fault", strikes.counts),
            report.counts("What the faults met", stage.witnessed),
            report.messages(stage.accounts),
            report.chores(stage.accounts),
        ]

    def text(self) -> str:
        seconds = self.clock.now()
        cores = (cpu_seconds() - self.cpu_before) / seconds
        facts = f"It ran for {seconds / 60:.1f} minutes on {cores:.2f} of a core, "
        facts += f"with seed {self.seed} and pace {self.pace:g}."
        if self.clock.pauses:
            facts += f" Pauses of the test itself, which that leaves out: {self.clock.pauses}."
        verdict = f"# Soak: {'failed' if self.findings else 'passed'}"
        findings = "\n".join(f"- {it}".replace("\n", "\n  ") for it in self.findings)
        return "\n\n".join(filter(None, [verdict, findings, facts, *self.sections]))


def cpu_seconds() -> float:
    """Of this process, and of those that it has seen end."""
    return sum(os.times()[:4])


def soak(minutes: float, seed: int, pace: float) -> int:
    """Only the report goes to standard output."""
    course = Course(minutes, seed, pace)
    with redirect_stdout(sys.stderr):
        status = runner.judge("soak", seed, course.findings_in)
    print(course.text())
    return status
