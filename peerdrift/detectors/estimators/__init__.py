"""Record detectors as scikit-learn estimators, one algorithm to a file."""

from peerdrift.detectors.estimators.dbscan import DBSCAN
from peerdrift.detectors.estimators.detector import Detector
from peerdrift.detectors.estimators.knn import KNN
from peerdrift.detectors.estimators.lof import LOF
from peerdrift.detectors.estimators.lunar import LUNAR
from peerdrift.detectors.estimators.ramodo import RAMODO
from peerdrift.detectors.estimators.repen import REPEN
from peerdrift.detectors.estimators.sp import Sp

__all__ = ["DBSCAN", "KNN", "LOF", "LUNAR", "RAMODO", "REPEN", "Detector", "Sp"]
