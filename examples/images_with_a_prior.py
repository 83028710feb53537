"""A CNN on 200 images borrows from one that saw 1,200.

The images are the 8 x 8 digits that scikit-learn ships (Alpaydin and Kaynak, UCI Machine Learning Repository).
Higher digits fail sooner, as in eq. 22 of the KL paper.
"""

import keras
import numpy as np
from sklearn.datasets import load_digits

import kerassurv as ks

digits = load_digits()
order = np.random.default_rng(0).permutation(len(digits.target))
images, y = digits.images[order], ks.datasets.digit_times(digits.target[order]).y
external, local, test = slice(1200), slice(1200, 1400), slice(1400, None)


def cnn():
    body = [keras.layers.Conv2D(16, 3, activation="relu"), keras.layers.MaxPooling2D(), keras.layers.Flatten()]
    return keras.Sequential([keras.Input((8, 8, 1)), keras.layers.Rescaling(1 / 16), *body])


def fit(rows, prior=None):
    # Three folds and few epochs keep the example quick.
    net = ks.SurvivalNet(backbone=cnn, folds=3, epochs=20, learning_rate=0.01)
    return net.fit(images[rows], y[rows], prior=prior)


prior = fit(external)
borrowing = fit(local, prior)
print(borrowing.borrowing_[["model", "score", "se", "share"]].round(3).to_string(index=False))
for name, net in {"Local alone": fit(local), "Prior alone": prior, "Borrowing": borrowing}.items():
    print(f"{name}: IBS {ks.metrics.integrated_brier_score(y[test], net.predict(images[test])):.4f}")
