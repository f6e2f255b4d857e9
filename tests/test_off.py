from inference import Run, Workbench
from tests.support import close
def test_off(offline_family, expected):
    w=Workbench("cpu").open(Run(offline_family("llama")))
    close(w.trace.logits(), expected(w.run.model,w.ids).logits[0,-1],1e-3)
