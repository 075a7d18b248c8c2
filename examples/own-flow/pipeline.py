"""LUNAR in a scikit-learn pipeline: it learns the digit 0, and tells the others from it."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from peerdrift.detectors import LUNAR

images, digits = load_digits(return_X_y=True)
model = make_pipeline(PCA(16, random_state=0), LUNAR()).fit(images[:1000][digits[:1000] == 0])
print(f"AUC {roc_auc_score(digits[1000:] != 0, model.decision_function(images[1000:])):.2f}")
