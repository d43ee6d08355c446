
import pymc as pm
print("building")
def build():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), pm.HalfNormal("sigma", 1), observed=[0.3, 1.2, -0.4, 0.8])
    return model
model, data = build(), [1]
