"""A review that cleanlab leads: it asks about its lowest scores, fits again, and asks about the next."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize
lazy from cleanlab.filter import find_label_issues
lazy from cleanlab.multiannotator import get_active_learning_scores
lazy from cleanlab.rank import get_label_quality_scores

BATCH = 100
COMPONENTS = 256


def regression_features(x: np.ndarray, texts: list[str] | None, seed: int) -> Any:
    """The embeddings' principal components at unit length, and the TF-IDF of any `texts`."""
    features = normalize(PCA(min(COMPONENTS, *x.shape), random_state=seed).fit_transform(x))
    if texts is None:
        return features
    return sparse.hstack([features, TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(texts)]).tocsr()


def held_out_probabilities(features: Any, codes: np.ndarray, classes: int, strength: float, seed: int) -> np.ndarray:
    """From a five-fold logistic regression whose C is `strength`."""
    probabilities = np.zeros((len(codes), classes))
    for train, held in KFold(5, shuffle=True, random_state=seed).split(codes):
        model = LogisticRegression(alpha=1 / strength, max_iter=1000).fit(features[train], codes[train])
        probabilities[np.ix_(held, model.classes_)] = model.predict_proba(features[held])
    return probabilities


def review(
    x: np.ndarray,
    texts: list[str] | None,
    given: np.ndarray,
    truth: np.ndarray,
    budgets: tuple[int, ...],
    strength: float,
    active_lab: bool,
    seed: int,
) -> dict[str, list[float]]:
    """The percentage of wrong labels left at each budget of answers, with cleanlab's other flags taken and ignored.

    Args:
        x: Embeddings.
        texts: If given, their TF-IDF joins the embeddings' principal components.
        given: The given classes.
        truth: The true classes, which answer the questions.
        budgets: Rising numbers of answers.
        strength: C, of the five-fold logistic regression.
        active_lab: Whether to rank by ActiveLab's scores, with the reviewer as a second annotator.
        seed: Draws the folds.
    """
    features = regression_features(x, texts, seed)
    asked = np.zeros(0, dtype=int)
    left: dict[str, list[float]] = {"flags taken": [], "flags ignored": []}
    for count in sorted({0, *budgets, *range(0, max(budgets), BATCH)}):
        answered, labels = asked[:count], given.copy()
        labels[answered] = truth[answered]
        classes, codes = np.unique(labels, return_inverse=True)
        probabilities = held_out_probabilities(features, codes, len(classes), strength, seed)
        if count in budgets:
            flagged = find_label_issues(codes, probabilities, n_jobs=1)
            flagged[answered] = False
            mended = np.where(flagged, classes[probabilities.argmax(1)], labels)
            left["flags taken"].append(100 * float((mended != truth).mean()))
            left["flags ignored"].append(100 * float((labels != truth).mean()))
        if count % BATCH == 0 and count < max(budgets):
            scores = get_label_quality_scores(codes, probabilities)
            # With one label a row, ActiveLab ranks as the label quality scores do.
            if active_lab and count:
                votes = np.full((len(x), 2), np.nan)
                votes[:, 0] = np.where(np.isin(given, classes), classes.searchsorted(given), np.nan)
                votes[answered, 1] = codes[answered]
                scores = get_active_learning_scores(votes, probabilities)[0]
            order = scores.argsort()
            asked = np.concatenate([asked, order[~np.isin(order, asked)][:BATCH]])
    return left
