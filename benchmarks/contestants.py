"""The work that peers.py times, done by crowdwise and by each peer on the same simulated crowd.

Each function prepares its input and gives back the work. The work gives back a function that scores it, so
that neither preparing nor scoring is timed. Libraries are imported inside: no process holds another's.
"""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FEATURES, CLASSES, TEST, BATCH, SPARE = 20, 3, 10_000, 50, 10
PRIOR = {"mean": 0.0, "precision": 0.01, "shape": 0.1, "rate": 0.1}


@dataclass(frozen=True)
class Crowd:
    x: np.ndarray
    item: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    annotators: int
    truth: np.ndarray
    test_x: np.ndarray
    test_truth: np.ndarray
    answer: object

    def long(self):
        import pandas as pd

        return pd.DataFrame({"item": self.item, "annotator": self.annotator, "label": self.label})

    def matrix(self):
        table = np.full((len(self.x), self.annotators), np.nan)
        table[self.item, self.annotator] = self.label
        return table


def simulated(task, items, annotators, labels):
    """Labels are spread evenly over the items, in random order. A tenth of the annotators ignore the item.

    With the task "explained", the features give the number exactly, and the annotators differ only in noise.
    """
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(FEATURES, CLASSES)) / np.sqrt(FEATURES)
    x = rng.normal(size=(items + TEST, FEATURES))
    x -= x[:items].mean(axis=0)
    x /= x[:items].std(axis=0)
    careless = np.arange(annotators) % 10 == 9
    if task == "explained":
        truth, noise = x @ weights[:, 0], rng.uniform(0.3, 3, annotators)

        def answer(item, who):
            return truth[item] + noise[who] * rng.normal(size=len(item))
    elif task == "number":
        truth = x @ weights[:, 0] + 0.5 * rng.normal(size=len(x))
        offset, noise = rng.normal(0, 0.3, annotators), rng.uniform(0.3, 1.5, annotators)
        scale = rng.normal(1, 0.15, annotators) * ~careless

        def answer(item, who):
            return offset[who] + scale[who] * truth[item] + noise[who] * rng.normal(size=len(item))
    else:
        truth = np.argmax(2 * x @ weights + rng.gumbel(size=(len(x), CLASSES)), axis=1)
        knows = rng.uniform(0.3, 0.95, annotators) * ~careless
        guesses = rng.dirichlet(np.full(CLASSES, 3), annotators).cumsum(axis=1)[:, :-1]

        def answer(item, who):
            guess = (rng.random((len(item), 1)) > guesses[who]).sum(axis=1)
            return np.where(rng.random(len(item)) < knows[who], truth[item], guess)

    item, who = spread_evenly(items, annotators, labels, rng)
    label = answer(item, who)
    return Crowd(x[:items], item, who, label, annotators, truth[:items], x[items:], truth[items:], answer)


def spread_evenly(items, annotators, labels, rng):
    """Each label's item and annotator. Nobody labels an item twice."""
    who, item = np.divmod(rng.permutation(labels), items)
    who *= rng.integers(1, max(annotators // (who.max() + 1), 2), size=items)[item]
    who += rng.integers(annotators, size=items)[item]
    who %= annotators
    return item, who


def regression_scores(crowd, consensus, predictions):
    misses = {"consensus RMSE": consensus - crowd.truth, "test RMSE": predictions - crowd.test_truth}
    return {name: float(np.sqrt(np.mean(miss**2))) for name, miss in misses.items()}


def class_scores(crowd, consensus, predictions):
    hits = {"consensus accuracy": consensus == crowd.truth, "test accuracy": predictions == crowd.test_truth}
    return {name: float(np.mean(hit)) for name, hit in hits.items()}


def picks_scores(crowd, pairs):
    """How often the annotators who were picked would be right, on any item."""
    who = np.repeat(np.unique(pairs, axis=0)[:, 1], 2000)
    item = np.arange(len(who)) % len(crowd.x)
    return {
        "pairs": len(who) // 2000,
        "their accuracy": np.mean(crowd.answer(item, who) == crowd.truth[item]),
    }


def published_regression(crowd):
    from crowdwise import CrowdRegressor, RegressionPrior

    labels = crowd.long()

    def work():
        model = CrowdRegressor(model="published", prior=RegressionPrior(**PRIOR)).fit(crowd.x, labels)

        def score():
            mean, sd = model.predict(crowd.test_x, return_std=True)
            posterior = np.r_[mean, sd, model.annotators_["noise"].sort_index()]
            return regression_scores(crowd, model.predict(crowd.x), mean) | {"posterior": posterior}

        return score

    return work


def bayespy(crowd):
    """One node for all the labels, which is faster than one for each annotator, and its usual tolerance.

    That stops it short of the optimum, so it gets five more steps, untimed, before posteriors are compared.
    """
    from bayespy.inference import VB
    from bayespy.nodes import Gamma, GaussianARD, SumMultiply, Take

    design, test = (np.column_stack([np.ones(len(x)), x]) for x in (crowd.x, crowd.test_x))

    def work():
        weights = GaussianARD(PRIOR["mean"], PRIOR["precision"], shape=(FEATURES + 1,))
        beta = Gamma(PRIOR["shape"], PRIOR["rate"], plates=(crowd.annotators,))
        seen = GaussianARD(SumMultiply("i,i", weights, design[crowd.item]), Take(beta, crowd.annotator))
        seen.observe(crowd.label)
        inference = VB(weights, beta, seen)
        inference.update(weights, beta, repeat=100, verbose=False)

        def score():
            inference.update(weights, beta, repeat=5, tol=-1, verbose=False)
            mean, second = weights.get_moments()
            sd = np.sqrt(np.sum(test @ (second - np.outer(mean, mean)) * test, axis=1))
            posterior = np.r_[test @ mean, sd, beta.get_moments()[0] ** -0.5]
            return regression_scores(crowd, design @ mean, test @ mean) | {"posterior": posterior}

        return score

    return work


def default_regression(crowd):
    from crowdwise import CrowdRegressor

    return _estimator(CrowdRegressor, crowd, regression_scores)


def default_classifier(crowd):
    from crowdwise import CrowdClassifier

    return _estimator(CrowdClassifier, crowd, class_scores)


def _estimator(kind, crowd, scores):
    labels = crowd.long()

    def work():
        model = kind().fit(crowd.x, labels)

        def score():
            consensus = model.predict(crowd.x)
            consensus[model.consensus_.index] = model.consensus_["estimate"]
            return scores(crowd, consensus, model.predict(crowd.test_x))

        return score

    return work


def _annotator_model():
    """With a weaker prior it rates everyone perfect on single labels."""
    from skactiveml.classifier.multiannotator import AnnotatorLogisticRegression

    return AnnotatorLogisticRegression(classes=list(range(CLASSES)), annot_prior_full=2, random_state=0)


def activeml_classifier(crowd):
    model, matrix = _annotator_model(), crowd.matrix()

    def work():
        model.fit(crowd.x, matrix)

        def score():
            # It gives no consensus, so this is its E step.
            logs = np.log(model.predict_proba(crowd.x))
            np.add.at(logs, crowd.item, np.log(model.Alpha_[crowd.annotator, :, crowd.label]))
            return class_scores(crowd, logs.argmax(axis=1), model.predict(crowd.test_x))

        return score

    return work


def cleanlab(crowd):
    """Its documented recipe. The classifier that predicts the test items is fitted outside the timing."""
    from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    matrix = crowd.matrix()

    def work():
        majority = get_majority_vote_label(matrix)
        chances = cross_val_predict(LogisticRegression(), crowd.x, majority, cv=5, method="predict_proba")
        found = get_label_quality_multiannotator(matrix, chances, verbose=False)
        consensus = found["label_quality"]["consensus_label"].to_numpy(int)
        return lambda: class_scores(
            crowd, consensus, LogisticRegression().fit(crowd.x, consensus).predict(crowd.test_x)
        )

    return work


def campaign_picks(crowd):
    """Each run is given one more label, so that it has to refit, and leaves no request out for the next."""
    from crowdwise import Campaign

    campaign = Campaign.create(None, items=crowd.x, task="class", annotators=list(range(crowd.annotators)))
    labels = crowd.long()
    campaign.add_labels(labels[SPARE:])
    spare = iter(range(SPARE))

    def work():
        campaign.add_labels(labels.iloc[[next(spare)]])
        batch = campaign.ask(BATCH)
        campaign.expire(*(request.id for request in batch))
        return lambda: picks_scores(crowd, [(request.item, request.annotator) for request in batch])

    return work


def activeml_picks(crowd):
    from skactiveml.pool import UncertaintySampling
    from skactiveml.pool.multiannotator import SingleAnnotatorWrapper

    model, matrix = _annotator_model(), crowd.matrix()
    strategy = SingleAnnotatorWrapper(UncertaintySampling(random_state=0), random_state=0)

    def work():
        model.fit(crowd.x, matrix)
        skill = model.predict_proba(crowd.x, extra_outputs="annotator_perf")[1]
        pairs = strategy.query(crowd.x, matrix, batch_size=BATCH, A_perf=skill, clf=model, fit_clf=False)
        return lambda: picks_scores(crowd, pairs)

    return work


def wide_pool(rows, width):
    """Rows, and a covariance of an intercept and their weights."""
    rng = np.random.default_rng(0)
    root = rng.normal(size=(width + 1, 2 * width))
    return rng.standard_normal((rows, width)), root @ root.T


def published_scores(pool):
    from crowdwise.models.linear import LinearPredictor
    from crowdwise.planning.shortlist import PUBLISHED

    x, covariance = pool
    predictor = LinearPredictor(np.zeros(len(covariance)), covariance, 0.0)

    def work():
        scores, first = PUBLISHED.score(predictor, x, x.shape[1]), np.r_[1, x[0]]
        return lambda: {"relative error": abs(scores[0] / (first @ covariance @ first) - 1)}

    return work


def one_product(pool):
    x, matrix = pool[0], pool[1][1:, 1:].copy()

    def work():
        x @ matrix
        return dict

    return work


def command_help(_):
    return _process([Path(sys.executable).with_name("crowdwise"), "--help"])


def sklearn_import(_):
    return _process([sys.executable, "-c", "import sklearn.linear_model"])


def _process(command):
    def work():
        subprocess.run(command, check=True, capture_output=True)
        return dict

    return work
