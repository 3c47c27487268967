"""Goes from a video to a cleaned pupil trace, as a table and a plot.

python examples/pupil_trace.py VIDEO OUTPUT
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import irisure

video, output = map(Path, sys.argv[1:])
output.mkdir(exist_ok=True)
trace = irisure.compute_pupil_trace(irisure.segment_video(video, target="pupil"))
columns = trace.to_dict()
np.savetxt(output / "trace.csv", np.transpose([*columns.values()]), "%.8g", ",", header=",".join(columns), comments="")
print(f"{trace.valid.mean():.0%} of {len(trace)} samples are valid, and {trace.blink.sum()} lie in a blink")

figure, axes = plt.subplots(layout="constrained")
axes.plot(trace.time, trace.raw_diameter, ".", color="gray", label="raw")
axes.plot(trace.time, trace.diameter, label="cleaned")
axes.set(xlabel="Time (s)", ylabel="Pupil diameter (pixels)")
axes.legend()
figure.savefig(output / "trace.pdf")
