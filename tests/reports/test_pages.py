from partialab.reports.pages import answer, cheap_verdict, kind_colours


def result(mixed, full, interval):
    def policy(saving, kind):
        level = {"f1": 0.6, "baseline": 7200, "budget": 7200 / saving, "how": "interpolated"}
        return {
            "saving": saving,
            "saving_interval": interval,
            "levels": [level],
            "spent": [{kind: 1}],
        }

    policies = {"coverage": policy(mixed, "focus"), "mnlp": policy(full, "full")}
    return {"policies": {**policies, "random": policy(1, "full")}, "costs": {"hourly_rate": 30}}


def test_the_words_follow_the_figures():
    good, poor = result(2, 1.2, (1.5, 2.6)), result(1.1, 1.5, (0.8, 2.6))
    assert "Use coverage. It reached F1 0.60 in 1.0 h (30.00 at 30 an hour)" in answer(good, 3)
    assert cheap_verdict(good).startswith("Cheap questions pay")
    assert "Use mnlp" in answer(poor, 3)
    assert "includes no saving" in answer(poor, 3)
    assert cheap_verdict(poor).startswith("Cheap questions do not pay")
    assert answer(result(0.9, 1.0, None), 1).startswith("No policy clearly beat")


def test_a_plugins_kind_of_question_gets_its_own_colour():
    found = result(2, 1.2, None)
    found["policies"]["coverage"]["spent"].append({"yes-no": 1})
    colours = kind_colours({"default": found})
    assert list(colours) == ["full", "segmentation", "type", "focus", "sentence", "yes-no"]
    assert len(set(colours.values())) == 6
