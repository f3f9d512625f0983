import numpy as np
import pytest
from scipy import stats

import jaxrl
from jaxrl.envs import Inventory


def test_a_day_worked_by_hand():
    model = jaxrl.model_of(Inventory(capacity=3, demand=1.5))
    demand = stats.poisson(1.5)  # one in stock and one ordered: none, one or both are sold
    np.testing.assert_allclose(model.probability[1, 1], [*demand.pmf([0, 1]), demand.sf(1), 0])
    assert model.next_state[1, 1, :3].tolist() == [2, 1, 0]
    assert model.reward[1, 1, :3].tolist() == [-8 - 0.5, 4 - 8 - 0.25, 8 - 8]
    assert model.mask[1].tolist() == [True, True, True, False]


@pytest.mark.parametrize("fields", [{}, {"fixed_cost": 2, "demand": 7}, {"holding_cost": 0.05}])
def test_the_optimal_policy_orders_up_to_one_level_when_below_another(fields):
    orders = jaxrl.solve(Inventory(**fields)).policy
    low = np.count_nonzero(orders)
    assert 1 < low < orders[0]
    assert orders.tolist() == [orders[0] - stock if stock < low else 0 for stock in range(21)]
