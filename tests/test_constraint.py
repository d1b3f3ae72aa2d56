import numpy as np
import pytest
import torch

import opbench


def test_the_projection_never_increases_the_error_at_a_node(obstacle):
    fields = opbench.load(obstacle, sigma=0.01).on_grid(128)
    projected = opbench.project(fields.y, fields.x)
    assert (projected >= fields.x).all()
    assert (np.abs(projected - fields.y_clean) <= np.abs(fields.y - fields.y_clean)).all()
    assert (projected != fields.y).any()


def test_the_projection_keeps_a_tensors_shape_and_gradient():
    prediction = torch.tensor([[0.0, 2.0], [3.0, -1.0]], requires_grad=True)
    projected = opbench.project(prediction, np.ones((2, 1, 2), np.float32))
    projected.sum().backward()
    assert projected.tolist() == [[1, 2], [3, 1]]
    assert prediction.grad.tolist() == [[0, 1], [1, 0]]


def test_the_projection_refuses_another_grid():
    with pytest.raises(opbench.InputError, match="same grid"):
        opbench.project(np.zeros((2, 8, 8)), np.zeros((2, 5, 8, 8)))
