from live import Clock

import almoner as al
from almoner.report.status import summary, tables


def test_neither_rounding_nor_an_assumed_reward_is_shown_as_fact():
    arms = {"none": {}, "a": {"cost": {"cash": 0.1}}, "b": {"cost": {"cash": {"max": 0.2}}}}
    spec = {"horizon": 9, "reward": {"kind": "binary"}, "budgets": {"cash": 0.3}, "arms": arms}
    clock = Clock()
    live = al.Campaign(spec | {"wait": {"seconds": 1}}, clock=clock)
    live.observe(live.decide({}, allowed=["a"]).id, 1)
    live.decide({}, allowed=["b"])
    assert tables(live.status())["Budgets"][0]["left"] == "0"
    clock.now += 2
    assert "over 2 outcomes, 1 of them assumed" in summary(live.status())[1]


def test_a_mean_of_successes_alone_gets_a_note():
    def notes(rewards, **wait):
        spec = {"horizon": 99, "reward": {"kind": "binary"}, "arms": {"none": {}, "a": {}}}
        live = al.Campaign(spec | wait)
        ids = [live.decide({}).id for _ in range(30)]
        for id, reward in zip(ids, rewards, strict=False):
            live.observe(id, reward)
        return live.status().notes

    (note,) = notes([1] * 10)
    assert note.startswith("Every reward so far is 1, and 20 decisions have none")
    assert notes([1] * 10 + [0]) == notes([1] * 30) == notes([1] * 10, wait={"days": 1}) == []
