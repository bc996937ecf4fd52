"""The optimiser, the schedules, and what DualGraph adds to the loop."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from graphclean import DualGraphMethod, Method, Recipe, RobustClassifier, create_method
from graphclean.baselines.mentornet import MentorNet
from graphclean.baselines.noise_estimate import noise_from_logits
from graphclean.dualgraph.teacher import Teacher
from graphclean.encoders.backbones import BACKBONES
from graphclean.training.examples import Examples
from graphclean.training.network import Network
from graphclean.training.optimizers import RELATIVE_STEP, Muon, orthogonalised
from graphclean.training.problem import Problem
from tests.samples import blobs, interrupter, sentences, shapes, spoil


@given(st.integers(2, 12), st.integers(2, 12), st.integers(-6, 6), st.integers(0, 99))
def test_orthogonalising_evens_the_singular_values_and_keeps_their_directions(rows, columns, power, seed):
    u, _, v = torch.linalg.svd(torch.randn(rows, columns, generator=torch.Generator().manual_seed(seed)), False)
    inner = u.T @ orthogonalised(u * torch.linspace(1, 0.1, len(v)) * 10.0**power @ v) @ v.T
    assert ((inner.diag() > 0.6) & (inner.diag() < 1.3)).all()
    assert (inner - inner.diag().diag()).abs().max() < 0.1


@pytest.mark.parametrize("shape", [(4, 9), (9, 4), (6, 3, 3, 3), (30, 2, 1, 1)])
@pytest.mark.parametrize("size", [1e-4, 1e3])
def test_muon_turns_a_weight_downhill_by_an_angle_that_the_gradients_size_does_not_change(shape, size):
    torch.manual_seed(0)
    weight, bias, gradient = nn.Parameter(torch.randn(shape)), nn.Parameter(torch.zeros(1)), size * torch.randn(shape)
    before, weight.grad, bias.grad = weight.detach().clone(), gradient.clone(), torch.ones(1)
    Muon([{"params": [weight], "orthogonal": True}, {"params": [bias]}], 0.1).step()
    weight = weight.detach()
    assert float(weight.norm()) == pytest.approx(float(before.norm()))
    assert float((weight - before).norm() / before.norm()) == pytest.approx(0.1 * RELATIVE_STEP, rel=0.1)
    assert ((weight - before) * gradient).sum() < 0
    assert bias.item() == pytest.approx(-0.1)


def test_muon_trains_a_layer_that_starts_at_zero():
    x, y = blobs([30, 30], 8)
    encoder = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8))
    nn.init.zeros_(encoder[1].weight)
    encoder.register_forward_hook(lambda _, inputs, output: output + inputs[0])
    model = RobustClassifier("cross-entropy", encoder, True, recipe=Recipe(optimizer="muon")).fit(x, y)
    assert model.method_.net.encoder.module[1].weight.any()
    assert model.score(x, y) == 1


def test_muons_rate_falls_in_long_runs_and_other_optimisers_keep_their_schedule():
    short, long, sgd = (
        recipe.complete("scratch", "image", 10_240) for recipe in (Recipe(), Recipe(120), Recipe(120, optimizer="sgd"))
    )
    assert [recipe.learning_rate for recipe in (short, long, sgd)] == pytest.approx([0.1, 0.05, 0.1])
    assert [short.rate_factor(at) for at in (0, 0.1, 0.7, 0.85, 1)] == pytest.approx([0.05, 1, 1, 0.5, 0])
    assert sgd.rate_factor(0.5) == pytest.approx(0.5)


def test_f_correction_anneals_its_first_stage_and_keeps_its_network():
    x, y = blobs([20, 20], 8)
    weights = []
    model = RobustClassifier(create_method("f-correction", warm_up=0.5), recipe=Recipe(40, learning_rate=0.01))
    model.fit(x, y, watch=lambda net: weights.append(net.head.weight.detach().clone()) or {})
    steps = torch.stack(weights).diff(dim=0).norm(dim=(1, 2))
    assert steps[18] < steps[:18].max() / 20
    assert steps[22] > 5 * steps[18]
    assert steps[19] < steps[:18].max()


def test_a_head_gets_a_strong_penalty_under_heavy_noise_unless_its_recipe_names_one():
    x, truth = blobs([400] * 4, 120, 4)
    y = spoil(truth[::2], 0.55)
    chosen, fixed = (
        RobustClassifier("cross-entropy", recipe=recipe).fit(x[::2], y) for recipe in (None, Recipe(weight_decay=1e-3))
    )
    assert chosen.method_.run.recipe.weight_decay > 10 / 800
    assert fixed.method_.run.recipe.weight_decay == 1e-3
    assert chosen.score(x[1::2], truth[1::2]) > fixed.score(x[1::2], truth[1::2]) + 0.1


@pytest.mark.parametrize(("rate", "distance"), [(0, 2), (0.3, 5)])
def test_the_estimate_finds_the_noise_of_each_label_and_takes_no_overlap_for_noise(rate, distance):
    x, truth = blobs([300] * 3, 16, distance)
    y = np.where((truth == 0) & (np.arange(900) % 10 < 10 * rate), 1, truth)
    rates = RobustClassifier("mentornet", recipe=Recipe(1, weight_decay=0.01)).fit(x, y).method_.rates
    assert rates.tolist() == pytest.approx([0, rate / (1 + rate), 0], abs=0.03)


@pytest.mark.parametrize("rate", [0, 0.2, 0.5])
@pytest.mark.parametrize(("classes", "spread"), [(10, 2), (100, 2.5)])
def test_the_mistakes_of_a_half_trained_network_are_not_taken_for_noise(classes, spread, rate):
    torch.manual_seed(0)
    logits = spread * torch.randn(2000, classes)
    truth = logits.softmax(1).multinomial(1)[:, 0]
    assert (logits.argmax(1) == truth).float().mean() < 0.6
    y = torch.where(torch.rand(2000) < rate, (truth + torch.randint(1, classes, (2000,))) % classes, truth)
    counts = noise_from_logits(3 * logits, Problem(y, list(range(classes)), y < 0, torch.arange(2000)))
    assert 1 - counts.trace() / counts.sum() == pytest.approx(rate, abs=0.05)


def test_errors_on_hard_rows_are_not_all_taken_for_the_networks_doubt():
    torch.manual_seed(0)
    logits = 2 * torch.randn(2000, 10)
    truth = logits.softmax(1).multinomial(1)[:, 0]
    plausible = logits.softmax(1).scatter(1, truth[:, None], 0).multinomial(1)[:, 0]
    y = torch.where(torch.rand(2000) < 0.3, plausible, truth)
    y = torch.where(torch.rand(2000) < 0.1, torch.randint(10, (2000,)), y)
    counts = noise_from_logits(logits, Problem(y, list(range(10)), y < 0, torch.arange(2000)))
    at_random = 0.1 * 9 / 10  # All that the labels' likelihood can tell from doubt.
    assert 2 * at_random < 1 - counts.trace() / counts.sum() < (y != truth).float().mean()


def test_from_scratch_the_noise_is_estimated_on_rows_that_the_network_has_not_trained_on():
    images, names = shapes(150, 16)
    y, visits = spoil(np.unique(names, return_inverse=True)[1], 0.25), []

    class Counting(MentorNet):
        def loss(self, batch):
            visits.append((self.run.progress, len(batch.rows)))
            return super().loss(batch)

    recipe = Recipe(6, 32, augment="none")
    method = RobustClassifier(Counting(warm_up=0.8), "small-cnn", recipe=recipe).fit(images, y).method_
    rows = pd.DataFrame(visits).groupby(0)[1].sum()
    assert rows.tolist() == [0.8 * len(y)] * 5 + [len(y)]
    assert method.rate == pytest.approx(0.25, abs=0.1)


def test_a_vision_transformer_is_tuned_more_gently_than_a_cnn():
    images, names = shapes(1, 16)
    default, cnn = (
        RobustClassifier("cross-entropy", encoder, True, recipe=Recipe(1)).fit(images, names).method_.run.recipe
        for encoder in (None, nn.Conv2d(3, 4, 3))
    )
    assert default.learning_rate == pytest.approx(cnn.learning_rate / 10)


def test_the_teacher_is_a_running_average_of_weights_and_statistics():
    student = Network(nn.BatchNorm1d(3), 3, 2)
    teacher = Teacher(student, 4)
    student.encoder.weight.data += 1
    student.encoder.running_mean += 2
    teacher.follow(student)
    assert teacher.net.encoder.weight.tolist() == [1.25] * 3
    assert teacher.net.encoder.running_mean.tolist() == [0.5] * 3


@pytest.mark.parametrize(("backbone", "width"), [("small-cnn", 128), ("resnet32", 64), ("resnet12", 512)])
def test_the_teacher_sees_an_inner_layer_row_by_row(backbone, width):
    torch.manual_seed(0)
    net = Network(nn.Sequential(BACKBONES[backbone](), nn.Flatten()), width, 2)
    if backbone != "small-cnn":
        net.encoder.insert(1, nn.AdaptiveAvgPool2d(1))
    images = torch.randn(3, 3, 32, 32)[[0, 1, 2, 0]]
    output, inner = Teacher(net, 1).view(Examples.of(images))
    torch.testing.assert_close(output, net.outputs(Examples.of(images)))
    assert inner.shape == (4, 1024)
    assert torch.equal(inner[0], inner[3])
    assert not torch.equal(inner[0], inner[1])


def test_from_scratch_dualgraph_corrects_the_labels_that_cross_entropy_memorises():
    images, names = shapes(100, 16)
    truth = np.unique(names, return_inverse=True)[1]
    y, recipe = spoil(truth, 0.25), Recipe(15, 32, augment="none")

    def score(method, seed):
        return (
            RobustClassifier(method, "small-cnn", random_state=seed, recipe=recipe).fit(images, y).score(images, truth)
        )

    # So short a run ends anywhere from 0.8 to 1, by its seed and by the last digit of any sum.
    assert np.mean([score("dualgraph", seed) for seed in range(8)]) > 0.9
    assert score("cross-entropy", 0) < 0.85


def test_a_text_network_is_corrected_before_it_has_learnt_its_words_by_heart():
    texts, topics = sentences()
    texts = [f"{text} name{row} name{row}" for row, text in enumerate(texts * 8)]
    truth = np.unique(topics * 8, return_inverse=True)[1]

    def score(method, seed):
        return (
            RobustClassifier(method, "text-cnn", random_state=seed).fit(texts, spoil(truth, 0.25)).score(texts, truth)
        )

    ours, plain = (np.mean([score(method, seed) for seed in range(3)]) for method in ("dualgraph", "cross-entropy"))
    assert ours > plain + 0.08


def test_a_stopped_run_from_scratch_goes_on_with_its_teacher_and_momentum(tmp_path):
    images, names = shapes(16, 16)
    stop, epochs = interrupter(3)

    def fit(folder, watch):
        model = RobustClassifier(encoder="small-cnn", recipe=Recipe(5, 16), checkpoints=folder)
        return model.fit(images, names, watch=watch).method_.state_dict()

    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path, stop)
    torch.testing.assert_close(fit(tmp_path, stop), fit(None, None), rtol=0, atol=0)
    assert len(epochs) == 6


def test_rows_are_mixed_even_when_every_batch_has_the_graph_loss():
    x, y = blobs([20, 20], 8)
    encoder, seen = nn.Linear(8, 8), []
    encoder.register_forward_pre_hook(lambda layer, inputs: seen.append(inputs[0]) if layer.training else None)
    RobustClassifier(DualGraphMethod(graph_every=1, mixup=8), encoder, True, recipe=Recipe(1, 40)).fit(x, y)
    whole = (seen[-1][:, None] == torch.tensor(x)).all(2).any(1)
    assert whole[:20].all()
    assert whole[20:].sum() <= 3


def test_tuning_keeps_the_noise_that_the_untrained_encoder_showed():
    x, truth = blobs([100] * 3, 200)
    y = spoil(truth, 0.3)
    torch.manual_seed(0)
    model = RobustClassifier(encoder=nn.Linear(200, 128), fine_tune=True, recipe=Recipe(20, learning_rate=0.01))
    assert model.fit(x, y).score(x, truth) > 0.95
    assert float(model.method_.likelihood[range(300), y].mean()) == pytest.approx(0.7, abs=0.1)


def test_the_trained_method_is_at_hand_and_is_not_pickled():
    x, y = blobs([20, 20])
    model = RobustClassifier("pencil").fit(x, y)
    assert model.method_.outputs().logits.argmax(1).tolist() == y.tolist()
    assert pickle.loads(pickle.dumps(model)).method_ is None
    assert RobustClassifier().fit(x, y).method_ is None


@pytest.mark.parametrize("optimizer", ["sgd", "muon", "adamw"])
def test_a_parameter_may_get_its_first_gradient_later_than_the_others(optimizer):
    class LateTerm(Method):
        def setup(self):
            self.early, self.late = nn.Parameter(torch.ones(1)), nn.Parameter(torch.ones(1))

        def loss(self, batch):
            loss = super().loss(batch) + self.early.square().sum()
            return loss + self.late.square().sum() if self.run.progress else loss

    recipe = Recipe(epochs=3, optimizer=optimizer)
    model = RobustClassifier(LateTerm(), nn.Linear(8, 8), True, recipe=recipe).fit(*blobs([30, 30], 8))
    assert model.method_.early.item() < model.method_.late.item() < 1
