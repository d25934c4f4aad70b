# MOVED
from .status import ProblemHistory as ProblemHistory
from .status import read_problem_histories as read_problem_histories
