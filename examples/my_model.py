"""A model for the leaderboard: least squares on the products of the first few inputs."""

import numpy as np


def fit(train, inputs=8):
    def features(data):
        z = np.column_stack([np.ones(len(data)), data.x_unit_of(train)[:, :inputs]])
        return (z[:, :, None] * z[:, None])[:, *np.triu_indices(inputs + 1)]

    weights = np.linalg.lstsq(features(train), train.y)[0]
    return lambda test: test.y_space.convert(features(test) @ weights, train.y_space)
