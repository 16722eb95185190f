"""Real tables, and the protocol that every method is measured by.

For seeds 0, 1 and 2, the rows are ordered by `RandomState(seed).permutation(K)`. A method sees the
first 60%. Its error is the misclassified share of the rest, or their RMSE over the training
targets' standard deviation, averaged over targets and then over seeds.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

SEEDS = (0, 1, 2)
# In any other file the target is the last column, and holds classes if it is text.
TARGETS = {"energy": ["heating_load", "cooling_load"]}
NUMBERED_CLASSES = {"digits"}


@dataclass
class Problem:
    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    targets: list[str]
    task: str

    def arrays(self):
        """Standardised, mean-imputed and one-hot inputs for a peer: training, then test."""
        both = pd.concat([self.train, self.test]).drop(columns=self.targets)
        numbers = both.select_dtypes("number")
        known = numbers[: len(self.train)]
        both[numbers.columns] = (numbers - known.mean()) / known.std(ddof=0).replace(0, 1)
        x = pd.get_dummies(both).fillna(0).to_numpy(float)
        return x[: len(self.train)], x[len(self.train) :]

    def error(self, predicted):
        truth = self.test[self.targets].to_numpy()
        predicted = np.reshape(predicted, truth.shape)
        if self.task == "classification":
            return float((predicted != truth).mean())
        spread = self.train[self.targets].to_numpy().std(axis=0)
        return float((np.sqrt(((predicted - truth) ** 2).mean(axis=0)) / spread).mean())


def problems(folder):
    """For each CSV file in the folder, its problem under each seed."""
    for path in sorted(folder.glob("*.csv")):
        frame = pd.read_csv(path)
        targets = TARGETS.get(path.stem, [frame.columns[-1]])
        is_text = not pd.api.types.is_numeric_dtype(frame[targets[0]])
        task = "classification" if is_text or path.stem in NUMBERED_CLASSES else "regression"
        cut = int(0.6 * len(frame))
        orders = (np.random.RandomState(seed).permutation(len(frame)) for seed in SEEDS)
        yield [
            Problem(path.stem, frame.iloc[order[:cut]], frame.iloc[order[cut:]], targets, task)
            for order in orders
        ]


def relative(errors, others):
    """The geometric mean of the errors' ratios, with a floor that tames the smallest errors."""
    return float(np.exp(np.log((np.array(errors) + 0.005) / (np.array(others) + 0.005)).mean()))
