"""Each baseline against its paper's equations."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from graphclean import Recipe, create_method
from graphclean.baselines.cleaner import averaging
from graphclean.baselines.curriculum import by_density
from graphclean.baselines.f_correction import from_anchors
from graphclean.baselines.facegraph import GlobalLocal, describe
from graphclean.baselines.gcn_cleaner import temporal_graph
from graphclean.baselines.losses import RunningPriorTerm, entropy, prior_term
from graphclean.training.examples import Examples
from graphclean.training.loop import train
from graphclean.training.method import Batch, Run
from graphclean.training.network import Network
from graphclean.training.problem import Problem
from tests.samples import blobs

T = torch.tensor([[0.7, 0.3, 0.0], [0.1, 0.6, 0.3], [0.05, 0.15, 0.8]])
ROWS = 48


def transparent():
    """A network whose logits are its input."""
    net = Network(None, 3, 3)
    nn.init.eye_(net.head.weight), nn.init.zeros_(net.head.bias)
    return net


def started(name, progress=0.0, y=None, x=None, regime="frozen", **options):
    torch.manual_seed(0)
    y = torch.arange(ROWS) % 3 if y is None else y
    x = 2 * torch.randn(len(y), 3) if x is None else x
    problem = Problem(y, [0, 1, 2], y < 0, torch.arange(len(y)))
    run = Run(
        Examples.of(x), problem, Recipe(20, 16).complete("frozen", "matrix", len(y)), regime, transparent, progress
    )
    method = create_method(name, **options).start(run)
    method.start_epoch()
    return method, Batch(x.clone().requires_grad_(), y, torch.arange(len(y)))


def assert_same_loss(found, expected, batch):
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, batch.x)[0] for loss in (found, expected)), atol=2e-3, rtol=0
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cross-entropy", {}),
        ("nnaqc", {"alpha": 0, "beta": 0}),
        ("trace", {"strength": 0, "warm_up": 0}),
        ("bootstrap", {"beta": 1, "hard": True}),
        ("f-correction", {"matrix": torch.eye(3)}),
        ("f-correction", {"matrix": torch.eye(3), "backward": True}),
        ("mentornet", {"noise_rate": 0, "warm_up": 0, "rule": "linear"}),
        ("elr", {"strength": 0}),
    ],
)
def test_the_neutral_setting_is_cross_entropy(name, options):
    method, batch = started(name, 0.5, x=torch.randn(ROWS, 3), **options)
    for _ in range(20):  # Running thresholds converge.
        method.loss(batch)
    assert_same_loss(method.loss(batch), F.cross_entropy(batch.x, batch.y), batch)


@pytest.mark.parametrize("name", ["trace", "pencil", "mentornet"])
def test_the_warm_up_is_cross_entropy_and_what_follows_is_not(name):
    (early, batch), (late, _) = started(name, 0.1), started(name, 0.5)
    assert_same_loss(early.loss(batch), F.cross_entropy(batch.x, batch.y), batch)
    assert abs(late.loss(batch) - early.loss(batch)) > 0.02


def test_mixup_mixes_inputs_and_labels_alike():
    y = torch.arange(ROWS) % 3
    method, batch = started("mixup", x=F.one_hot(y).float())
    seen = []
    method.net.head.register_forward_hook(lambda _, inputs, output: seen.append(output))
    torch.testing.assert_close(method.loss(batch), F.cross_entropy(seen[0], seen[0]))
    assert (seen[0].amax(1) < 0.99).any()


@pytest.mark.parametrize(("name", "options"), [("nnaqc", {"alpha": 1}), ("dropout-noise", {"keep": 1})])
def test_the_extended_noise_layers_reduce_to_the_plain_one(name, options):
    (method, batch), (plain, _) = started(name, 0.5, **options), started("noise-layer", 0.5)
    assert_same_loss(method.loss(batch), plain.loss(batch), batch)


def test_a_noise_layer_started_at_a_matrix_gives_its_rows():
    method, _ = started("nnaqc", start_at="matrix", matrix=T)
    torch.testing.assert_close(method.noisy_logits(torch.eye(3)).softmax(1), T)
    torch.testing.assert_close(method.noise_matrix(), T)


@given(scale=st.floats(0.1, 20))
def test_a_scaled_identity_keeps_the_prediction(scale):
    method, batch = started("noise-layer", scale=scale)
    assert torch.equal(method.noisy_logits(batch.x.softmax(1)).argmax(1), batch.x.argmax(1))


def test_a_larger_penalty_gives_a_smaller_noise_layer():
    methods = [started("noise-layer", penalty=penalty)[0] for penalty in (0, 0.01, 0.1)]
    for method in methods:
        train(method)
    assert methods[0].weight.norm() > methods[1].weight.norm() > methods[2].weight.norm()


def test_a_noise_layer_waits_for_its_warm_up():
    method, batch = started("noise-layer", 0.1, warm_up=0.2)
    assert_same_loss(method.loss(batch), F.cross_entropy(batch.x, batch.y), batch)


def test_dropout_changes_the_loss_and_never_the_prediction():
    method, batch = started("dropout-noise", 0.5, keep=0.5)
    assert method.loss(batch) != method.loss(batch)
    assert torch.equal(method.outputs().logits, batch.x)


@given(strength=st.floats(0, 2))
def test_the_trace_loss_is_the_forward_corrected_one_and_the_penalty(strength):
    method, batch = started("trace", 0.5, x=torch.randn(ROWS, 3), strength=strength)
    matrix = (0.9 * T + 0.1 / 3).requires_grad_()
    method.matrix.data.copy_(matrix)

    def expected():
        return F.nll_loss((batch.x.softmax(1) @ matrix).log(), batch.y) + strength * matrix.trace() / 3

    assert_same_loss(method.loss(batch), expected(), batch)
    (method.loss(batch) + expected()).backward()
    torch.testing.assert_close(method.matrix.grad, matrix.grad, atol=5e-3, rtol=0)


def test_the_trace_matrix_moves_and_stays_stochastic():
    method, _ = started("trace", strength=1.0)
    train(method)
    assert method.matrix.min() >= 0
    assert method.matrix.trace() < 2.9
    torch.testing.assert_close(method.matrix.sum(1), torch.ones(3))


@given(beta=st.floats(0, 1))
def test_soft_bootstrapping_in_value_and_gradient(beta):
    method, batch = started("bootstrap", beta=beta)
    target = beta * F.one_hot(batch.y) + (1 - beta) * batch.x.softmax(1)
    assert_same_loss(method.loss(batch), -(target * batch.x.log_softmax(1)).sum(1).mean(), batch)


def test_forward_correction_uses_the_column_of_the_label():
    method, batch = started("f-correction", matrix=T)
    assert_same_loss(method.loss(batch), F.nll_loss((batch.x.softmax(1) @ T).log(), batch.y), batch)


def test_backward_correction_is_unbiased():
    method, _ = started("f-correction", matrix=T, backward=True)
    logits = torch.tensor([[0.5, -1.0, 0.2]])
    losses = torch.stack([method.loss(Batch(logits, torch.tensor([y]), None)) for y in range(3)])
    torch.testing.assert_close(T @ losses, -logits.log_softmax(1)[0], atol=1e-3, rtol=0)


def test_exact_noisy_posteriors_with_true_anchors_return_the_matrix():
    clean = torch.cat([torch.eye(3), torch.rand(50, 3).softmax(1)])
    torch.testing.assert_close(from_anchors(clean @ T, torch.ones(3)), T)


def test_co_teaching_without_forgetting_is_two_cross_entropies():
    method, batch = started("co-teaching", 0.5, noise_rate=0)
    assert_same_loss(method.loss(batch), 2 * F.cross_entropy(batch.x, batch.y), batch)


def test_rows_that_the_peer_drops_get_no_gradient():
    method, batch = started("co-teaching", 0.5, noise_rate=0.25, per_class=False)
    logits = torch.randn(2, ROWS, 3, requires_grad=True)
    method.exchange(logits, batch).backward()
    for own, peer in ((0, 1), (1, 0)):
        dropped = F.cross_entropy(logits[peer], batch.y, reduction="none").topk(12).indices
        assert set((~logits.grad[own].any(1)).nonzero()[:, 0].tolist()) == set(dropped.tolist())


@pytest.mark.parametrize("name", ["co-teaching", "mentornet", "mentormix"])
@pytest.mark.parametrize(("per_class", "kept"), [(True, [0.3, 0.3, 0.3]), (False, [0.9, 0, 0])])
def test_selection_within_each_class_keeps_the_classes_that_are_learnt_last(name, per_class, kept):
    torch.manual_seed(1)
    x = torch.randn(300, 3) + torch.tensor([8, 0, 0])
    method, batch = started(name, 0.5, torch.arange(300) % 3, x, noise_rate=0.7, per_class=per_class)
    for _ in range(8):
        method.loss(batch)
    assert method.kept.view(-1, 3).mean(0).tolist() == pytest.approx(kept, abs=0.08)


def test_co_teaching_plus_learns_from_disagreements_and_survives_having_none():
    method, batch = started("co-teaching-plus", 0.5, noise_rate=0)
    logits = torch.randn(2, ROWS, 3, requires_grad=True)
    method.exchange(logits, batch).backward()
    assert torch.equal(logits.grad[0].any(1), logits[0].argmax(1) != logits[1].argmax(1))
    assert method.loss(batch).isfinite()


@pytest.mark.parametrize(("regime", "start"), [("frozen", 0.4), ("scratch", 0.8)])
def test_joint_optimization_moves_labels_only_from_its_start_and_keeps_them_on_the_simplex(regime, start):
    method, batch = started("joint-optimization", regime=regime)
    for progress in (0.1, start - 0.1, start):
        method.loss(batch)
        method.run.progress = progress
        method.start_epoch()
        torch.testing.assert_close(
            method.labels, batch.x.softmax(1) if progress == start else F.one_hot(batch.y).float()
        )


@given(st.lists(st.floats(-3, 3), min_size=3, max_size=3))
def test_the_prior_term_is_least_at_the_prior(shift):
    method, _ = started("joint-optimization", y=torch.tensor([0, 0, 0, 1, 1, 2]))
    prior = method.prior_term.prior
    q = (prior.log() + torch.tensor(shift)).softmax(0)
    assert prior_term(q[None], prior) >= prior_term(prior[None], prior) - 1e-6


@pytest.mark.parametrize(("step", "alpha"), [(0, 0.1), (0.47, 0), (2, 0.3)])
def test_pencil_steps_down_the_gradient_of_its_loss(step, alpha):
    method, batch = started("pencil", 0.5, step=step, alpha=alpha)
    before = method.label_logits.normal_().clone().requires_grad_()
    divergence = -(batch.x.softmax(1) * before.log_softmax(1)).sum(1) - entropy(batch.x)
    (divergence.sum() + alpha * F.cross_entropy(before, batch.y, reduction="sum")).backward()
    method.loss(batch)
    torch.testing.assert_close(method.label_logits, before.detach() - step * before.grad)


@given(progress=st.floats(0.45, 0.99), beta=st.floats(0, 1))
def test_pencil_trains_on_the_divergence_to_its_labels_and_in_the_end_fixes_them(progress, beta):
    method, batch = started("pencil", progress, beta=beta)
    before, final = method.label_logits.normal_().clone(), progress >= 0.8
    divergence = F.kl_div(before.log_softmax(1), batch.x.softmax(1), reduction="batchmean")
    expected = divergence + (0 if final else beta) * entropy(batch.x).mean()
    assert_same_loss(10 * method.loss(batch), expected, batch)
    assert torch.equal(method.label_logits, before) == final


@pytest.mark.parametrize("name", ["dividemix", "joint-optimization"])
def test_the_prior_term_does_not_force_a_rare_class_onto_batches_that_lack_it(name):
    y = torch.cat([torch.arange(980) % 2, torch.full((20,), 2)])
    method, _ = started(name, y=y)
    running = next(part for part in method.modules() if isinstance(part, RunningPriorTerm))

    def push(term, logits):
        """How much the term raises the rare class's logit, in a pass over the rows."""
        logits = logits.requires_grad_()
        losses = [term(logits[rows]) for rows in torch.randperm(len(y)).split(16)]
        return -float(torch.autograd.grad(sum(losses), logits)[0][:, 2].sum())

    right = 6.0 * F.one_hot(y)
    on_one_batch = push(lambda logits: prior_term(logits.softmax(1), running.prior), right)
    assert abs(push(running, right)) < on_one_batch / 5

    # A network that never predicts the class is pushed as the paper's term pushes it, once the mean has followed.
    never = 6.0 * F.one_hot(y % 2, 3)
    pushes = [push(running, never) for _ in range(4)]
    assert pushes[-1] == pytest.approx(push(lambda logits: prior_term(logits.softmax(1), running.prior), never), 0.05)


def test_density_puts_no_outlier_in_the_clean_subset():
    torch.manual_seed(0)
    points = torch.cat([0.1 * torch.randn(80, 10), 5 * torch.randn(20, 10)])
    subset, distance = by_density(points), torch.cdist(points, points)
    density = (distance < distance.quantile(0.6)).sum(1).float()
    assert (subset[80:] > 0).all()
    assert density[subset == 0].mean() > density[subset == 1].mean() > density[subset == 2].mean()


@pytest.mark.parametrize(("progress", "counts"), [(0.3, [16, 0, 0]), (0.4, [8, 8, 0]), (0.9, [8, 4, 4])])
def test_curriculum_batches_have_exact_counts_and_balanced_clean_rows(progress, counts):
    y = torch.tensor([0] * 1280 + [1] * 160 + [2] * 160)
    method, _ = started("curriculum", progress, y, balance=True)
    method.subset = torch.arange(1600) % 3
    rows = torch.stack(method.batches())
    assert all(method.subset[batch].bincount(minlength=3).tolist() == counts for batch in rows)
    assert (y[rows[method.subset[rows] == 0]] == 0).float().mean() == pytest.approx(1 / 3, abs=0.06)


@given(progress=st.floats(0, 0.99), rate=st.floats(0, 0.9))
def test_mentornet_weights_are_shares_that_never_rise_with_the_loss(progress, rate):
    method, _ = started("mentornet", progress, noise_rate=rate)
    weights = method.weigh(torch.linspace(0, 5, 30), method.threshold)
    assert 0 <= weights.min() <= weights.max() == 1
    assert (weights.diff() <= 0).all()
    assert (weights.min() == 1) == (progress < 0.18)


@given(rate=st.floats(0.1, 0.9), rule=st.sampled_from(["self-paced", "linear", "focal"]))
def test_mentornet_weighs_each_loss_by_its_rule_against_the_percentile(rate, rule):
    method, batch = started("mentornet", 0.5, noise_rate=rate, rule=rule, per_class=False)
    losses = F.cross_entropy(batch.x, batch.y, reduction="none")
    fixed = losses.detach()
    threshold = method.threshold.copy_(fixed.quantile(method.percentile)).clone()
    weights = {
        "self-paced": (fixed <= threshold).float(),
        "linear": (1 + threshold - fixed).clamp(0, 1),
        "focal": (1 - batch.x.detach().softmax(1)[batch.rows, batch.y]) ** 2,
    }[rule]
    assert (fixed > threshold).float().mean() == pytest.approx(rate, abs=1.5 / ROWS)
    assert_same_loss(method.loss(batch), weights @ losses / weights.sum(), batch)


def test_mentormix_favours_trusted_rows():
    method, _ = started("mentormix")
    weights = (torch.arange(20_000) % 5 == 0).float()
    partner, own = method.partners(weights)
    assert own[weights == 1].min() >= 0.5 >= own[weights == 0].max()
    assert abs(weights[partner].mean() - weights.softmax(0) @ weights) < 0.015


@given(rate=st.floats(0.1, 0.9), scale=st.floats(0.01, 100), per_class=st.booleans())
def test_dividemix_takes_the_component_with_the_lower_mean_as_clean(rate, scale, per_class):
    torch.manual_seed(1)
    y, wrong = torch.arange(300) % 3, torch.arange(300) // 3 < 100 * rate
    x = F.one_hot(y) * (torch.where(wrong, -2.0, 2.0) + 0.2 * torch.randn(300))[:, None] * scale
    method, _ = started("dividemix", 0, y, x, per_class=per_class)
    method.rates.fill_(wrong.float().mean())
    assert torch.equal(method.divide(method.net) < 0.5, wrong)


def test_dividemix_trains_each_network_on_its_peers_division():
    y = torch.arange(ROWS) % 3
    method, batch = started("dividemix", 0, x=F.one_hot(y) * torch.linspace(-3, 3, ROWS)[:, None], per_class=False)
    method.peer.head.weight.data *= -1
    method.run.progress = 0.5
    method.start_epoch()
    assert (method.clean[:, [0, -1]] > 0.5).tolist() == [[True, False], [False, True]]
    q = torch.rand(2, ROWS, 3).softmax(2)
    refined = method.clean[0, 0] * F.one_hot(y)[0] + (1 - method.clean[0, 0]) * q[0, 0]
    expected = F.normalize(torch.stack([refined, q[:, 0].mean(0)]).square(), p=1)
    torch.testing.assert_close(method.targets(q, batch)[:, 0], expected)


@given(strength=st.floats(0, 7), momentum=st.floats(0.3, 0.95))
def test_elr_pulls_towards_the_running_mean_of_its_predictions(strength, momentum):
    method, batch = started("elr", strength=strength, momentum=momentum)
    earlier = torch.randn(ROWS, 3)
    method.loss(batch._replace(x=earlier))
    q = batch.x.softmax(1)
    targets = (1 - momentum) * (momentum * earlier.softmax(1) + q.detach())
    expected = F.cross_entropy(batch.x, batch.y) + strength * (1 - (q * targets).sum(1)).log().mean()
    assert_same_loss(method.loss(batch), expected, batch)


def test_elr_plus_takes_each_networks_targets_from_its_peers_averaged_weights():
    method, batch = started("elr", plus=True, momentum=0, averaging=0.75)
    method.peer.head.weight.data *= 5
    method.after_step()
    method.loss(batch)
    torch.testing.assert_close(method.targets, torch.stack([2 * batch.x, batch.x]).softmax(2))


def test_the_temporal_graph_is_symmetric_and_pulls_a_flipped_score_to_its_neighbours():
    edges, weights = temporal_graph(torch.arange(30))
    dense = torch.zeros(30, 30).index_put(tuple(edges), weights)
    assert torch.equal(dense, dense.T)
    scores = torch.ones(30, 1).index_fill(0, torch.tensor(15), 0)
    assert averaging(edges, weights, 30)(scores)[15] > 0.5


def test_relevance_ranks_rows_near_the_trusted_ones_first_and_falls_as_lambda_rises():
    x, cluster = map(torch.tensor, blobs([60, 60, 60, 30, 30, 30]))
    trusted, means = (cluster < 3) & (torch.arange(270) % 6 == 0), []
    for weight in (0.1, 1, 5):
        relevance = started("gcn-relevance", y=cluster % 3, noisy_weight=weight, neighbours=10)[0].relevance(x, trusted)
        assert relevance[(cluster < 3) & ~trusted].mean() > 2 * relevance[cluster >= 3].mean()
        means.append(relevance.mean())
    assert means[0] > means[1] > means[2]


def test_facegraph_keeps_global_scores_outside_its_subgraphs_and_follows_a_permutation():
    x, y = map(torch.tensor, blobs([40] * 3, distance=2))
    torch.manual_seed(0)
    net, order = GlobalLocal(), torch.randperm(120)
    with torch.no_grad():
        net.whole.signal.weight *= 2000
        net.whole.signal.bias -= net(*describe(x, y))[0].median()
    whole, final, inside = net(*describe(x, y))
    assert 0 < inside.sum() < 120
    assert torch.equal(whole == final, ~inside)
    torch.testing.assert_close(net(*describe(x[order], y[order]))[1], final[order], atol=1e-2, rtol=0)
