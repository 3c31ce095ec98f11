"""The config depends on what the user has set, and not on the way there."""

import random

import pytest
from support import app_corpora

from inspector import CollateConfig, open_corpus, plan_epoch, recommend
from inspector.collate.clips import clips_of
from inspector.plan import compare, label_changes, starting_config, with_evaluation
from inspector.plan.asked import Asked, derive


class User:
    """Makes choices as the app's controls do."""

    def __init__(self, corpus):
        self.corpus, self.clips = corpus, clips_of(corpus)
        self.asked = Asked(with_evaluation(corpus, starting_config(corpus)))

    @property
    def config(self):
        return derive(self.clips, self.asked)

    def set(self, changes):
        self.asked = self.asked.changed(changes, self.config)
        return self

    def shapes(self, count):
        self.asked = self.asked.with_max_shapes(count)
        return self

    def recommend(self):
        base = derive(self.clips, self.asked.for_recommend())
        found = recommend(self.corpus, base, max_shapes=self.asked.max_shapes)
        self.asked = self.asked.recommended(found)
        assert self.config == found.config
        return self

    def adopt(self, name):
        base = derive(self.clips, self.asked.for_other_ways())
        rows = compare(self.corpus, self.config, base=base)
        row = next(each for each in rows if each.name == name)
        if not row.is_own:
            self.asked = self.asked.adopting(row.config, base, fits_pool=True)
        assert plan_epoch(self.corpus, self.config).figures == row.figures
        return self

    def do(self, steps):
        for name, *arguments in steps:
            getattr(self, name)(*arguments)
        return self


@pytest.fixture(scope="module")
def corpora(tmp_path_factory, sample_data):
    digits = open_corpus(app_corpora.digits(tmp_path_factory.mktemp("asked") / "digits"))
    return digits, open_corpus(sample_data / "speech", split="train")


def grounds(corpus):
    """Settings that derived values rest on, each with the values to choose among."""
    ids = corpus.clips.sort("seconds")["id"]
    kinds = ["none", "characters" if corpus.has("text") else "class"]
    return [
        [{"features.kind": kind} for kind in ("waveform", "mfcc", "log_mel")],
        [{"audio.sample_rate": rate} for rate in (8000, 16000)],
        [{"augment.speeds": speeds} for speeds in ([], [0.9, 1.1])],
        [{"exclude": ids.tail(count).to_list()} for count in (0, 9)],
        [label_changes(corpus, kind) for kind in kinds],
    ]


WAYS = [("adopt", name) for name in ("random", "sorted", "buckets", "pools", "parts", "packed")]


@pytest.mark.parametrize("seed", range(24))
def test_the_config_depends_only_on_the_last_of_each_choice(corpora, seed):
    rng, corpus = random.Random(seed), corpora[seed % 2]
    first = [("set", {"padding.multiple_of": rng.choice([1, 8])})]
    first += [("set", {"batching.batch_size": 12})] * rng.randrange(2)
    first += [("recommend",)] * rng.randrange(2)
    # Compare is asked under fixed settings, since it chooses the number of parts by them.
    way = rng.choice([*WAYS[:4], WAYS[5], ("set", {"batching.strategy": "pools"}), None])
    last = [way] * bool(way) + [("shapes", rng.choice([None, 3]))]
    settings = grounds(corpus)
    final = [("set", rng.choice(values)) for values in settings]
    direct = User(corpus).do([*final, *first, *last]).config

    detours = [("shapes", 2), ("shapes", 5), *(WAYS if way and way[0] == "adopt" else [])]
    detours = [*rng.sample(detours, 2), *(("set", rng.choice(values)) for values in settings)]
    rng.shuffle(detours)
    rng.shuffle(final)
    leave = [("adopt", "sorted"), ("adopt", "random")] * bool(way and way[0] == "adopt")
    roundabout = User(corpus).do([*first, *detours, *leave, *last, *final]).config
    assert roundabout == direct


@pytest.mark.parametrize("way", ["parts", "packed"])
def test_a_rounding_follows_the_input_and_leaves_the_users_multiple(corpora, way):
    user = User(corpora[0]).set({"padding.multiple_of": 2}).adopt(way)
    assert user.config.padding.multiple_of >= 256
    config = user.set({"features.kind": "mfcc"}).config
    assert plan_epoch(user.corpus, config).padding < 0.3
    assert user.recommend().config.padding == config.padding
    assert user.adopt("random").config.padding == CollateConfig().padding.model_copy(
        update={"multiple_of": 2}
    )


def test_a_files_rounding_is_recognised_and_its_own_multiple_is_not(corpora):
    user = User(corpora[0]).adopt("parts")
    saved, own = user.config, user.config.updated({"padding.multiple_of": 160})
    for config, is_kept in ((saved, False), (own, True)):
        user.asked = Asked.behind(user.clips, config, may_evaluate=False)
        assert user.config == config
        multiple = user.set({"features.kind": "mfcc"}).config.padding.multiple_of
        assert (multiple == config.padding.multiple_of) == is_kept


def test_recommends_buckets_go_with_their_strategy_and_its_caps_stay(corpora):
    user = User(corpora[1]).recommend()
    recommended = user.config
    assert recommended.padding.to == "bucket"
    assert user.shapes(2).config.labels.width
    assert user.shapes(None).config == recommended

    assert len(user.set({"batching.num_buckets": 2}).config.batching.edges) == 2
    assert user.config.padding.to == "bucket"
    pools = user.set({"batching.strategy": "pools"}).config
    assert (pools.padding.to, pools.batching.edges) == ("longest", None)
    assert pools.batching.batch_seconds == recommended.batching.batch_seconds


def test_a_typed_value_is_kept_as_typed(corpora):
    user = User(corpora[1]).recommend()
    batching = user.set({"batching.batch_seconds": 500}).config.batching
    assert (batching.batch_size, batching.batch_seconds) == (None, 500)
    assert user.set({"batching.edges": [2, 4]}).config.batching.edges == (2, 4)
    config = user.set({"length.max_seconds": 3}).config
    assert (config.batching.edges, config.batching.strategy) == ((2, 4), "buckets")
    assert user.set({"length.max_seconds": None}).config.length.max_seconds is None


def test_padding_to_the_longest_keeps_recommends_buckets_by_any_way(corpora):
    direct = User(corpora[1]).recommend().set({"length.max_seconds": 9})
    roundabout = User(corpora[1]).recommend().set({"length.max_seconds": 9})
    config = direct.set({"padding.to": "longest"}).config
    assert (config.batching.strategy, config.padding.to) == ("buckets", "longest")
    roundabout.set({"padding.to": "max_length"}).set({"padding.to": "longest"})
    assert roundabout.config == config


def test_parts_leave_typed_edges_and_adopted_pools_alone(corpora):
    user = User(corpora[1]).recommend().set({"batching.edges": [2, 4]})
    assert user.set({"batching.parts": 2}).recommend().config.batching.edges == (2, 4)
    size = user.adopt("pools").config.batching.pool_size
    assert user.set({"batching.parts": 2}).config.batching.pool_size == size < 1000
    user.set({"batching.strategy": "pools"}).adopt("pools")
    assert user.config.batching.pool_size == 1000
