import numpy as np
import pytest

from partialab.model.settings import Settings
from partialab.reports.pages import kind_colours, simulation_page
from partialab.reports.verdicts import answer, cheap_verdict, saving_cells
from partialab.sampling.costs import costs_named
from partialab.simulation.runs import Point, Run, round_budgets
from partialab.simulation.summary import summarise

BUDGETS = round_budgets(7200)


def curve(cost):
    return 0.8 - 0.35 * (cost / 450) ** -0.45


def summary(speeds, *, baseline=curve, kinds=("full", "focus")):
    """``speeds`` has each policy's true saving in each seed."""
    seeds, finished = len(next(iter(speeds.values()))), []
    for policy, by_seed in {**speeds, "random": [1] * seeds}.items():
        spent = dict.fromkeys(kinds if policy == "coverage" else ["full"], 1)
        for seed, speed in enumerate(by_seed):
            scores = (baseline if policy == "random" else curve)(speed * np.array(BUDGETS))
            points = [Point(1, 1, f1, f1, f1, f1, {"food": f1}, spent, spent) for f1 in scores]
            finished.append(
                (Run(policy, costs_named("default"), seed, BUDGETS, Settings()), points)
            )
    facts = {"corpus": "c", "sentences": 9, "test_sentences": 9, "encoder": "e", "noise": 0}
    return {**facts, "seeds": seeds, **summarise(finished, {"default": 72000})}


def result(speeds, **options):
    return summary(speeds, **options)["results"]["default"]


def test_a_policy_is_recommended_only_if_its_interval_excludes_1():
    sure = answer(result({"coverage": [1.9, 2, 2.1], "mnlp": [1.15, 1.2, 1.25]}), 3)
    assert sure.startswith("Use coverage. For the same F1, random cost 2.0")
    assert "in 2.0 h, which should take coverage about 59 min" in sure
    assert "mnlp cost 1.6" in sure
    unsure = answer(result({"coverage": [0.9, 1.3, 1.5]}), 3)
    assert unsure.startswith("No policy clearly beat")
    assert "within the noise" in unsure
    assert "95% interval 0." in unsure
    worse = answer(result({"coverage": [0.68, 0.7, 0.72]}), 3)
    assert worse.startswith("No policy clearly beat")
    assert "coverage cost 1.4" in worse


def test_a_sure_saving_comes_before_a_larger_one_that_is_not():
    text = answer(result({"coverage": [1, 1.5, 1.8], "mnlp": [1.15, 1.2, 1.25]}), 3)
    assert text.startswith("Use mnlp")
    assert "The difference between mnlp and coverage is within the noise" in text


@pytest.mark.parametrize("speeds", [[2], [2, 2.01], [0.5, 1.5, 4]])
def test_an_interval_that_says_nothing_is_not_printed(speeds):
    found = summary({"coverage": speeds})
    assert saving_cells(found["results"]["default"], "coverage", len(speeds))[1] == "too few seeds"
    page = simulation_page(found)
    assert "too few for a useful interval" in page
    assert "Use coverage" not in page


def test_a_flat_baseline_gives_no_saving_and_its_one_level_is_shown_once():
    page = simulation_page(summary({"coverage": [1.9, 2, 2.1]}, baseline=lambda at: 0 * at + 0.3))
    assert "No saving of coverage over random can be fitted" in page
    assert "Use coverage" not in page
    assert page.count("Time to F1") == 1


@pytest.mark.parametrize(
    ("rival", "speeds", "words"),
    [
        ("coverage-full", [1.15, 1.2, 1.25], "Cheap questions pay off"),
        ("coverage-full", [2.9, 3, 3.1], "Cheap questions cost extra"),
        ("coverage-full", [2.1, 1.7, 1.9], "These runs do not show"),
        ("mnlp", [1.15, 1.2, 1.25], "To find out whether"),
    ],
)
def test_cheap_questions_are_judged_against_the_same_policy_without_them(rival, speeds, words):
    assert cheap_verdict(result({"coverage": [1.9, 2, 2.1], rival: speeds}), 3).startswith(words)


def test_each_kind_of_question_that_was_asked_gets_its_own_colour():
    kinds = ["full", "segmentation", "type", "focus", "sentence", "term", "yes-no"]
    colours = kind_colours(summary({"coverage": [1]}, kinds=kinds)["results"])
    assert len(set(colours.values())) == len(kinds)
    few = kind_colours(summary({"coverage": [1]})["results"])
    assert few == {kind: colours[kind] for kind in ("full", "focus")}
