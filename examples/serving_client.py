"""Ask a running TF-Serving for a patient's risks. docs/serving.md shows how to start one.

    python examples/serving_client.py --url http://localhost:8501/v1/models/rotterdam:predict

Without --url, it prints the request.
"""

import argparse
import json
import urllib.request

parser = argparse.ArgumentParser()
parser.add_argument("--url")
url = parser.parse_args().url

# A gap is NaN in a number and "" in a label; the server refuses null.
patient = {"age": 61, "meno": 1, "size": "20-50", "grade": 3, "nodes": 4, "pgr": float("nan"), "er": 80, "hormon": 0}
times = [365, 1825]
body = json.dumps({"signature_name": "at_times", "instances": [patient | {"times": times}]})
if url is None:
    print(body)
else:
    with urllib.request.urlopen(url, body.encode(), timeout=10) as reply:
        (answer,) = json.load(reply)["predictions"]
    if not answer["valid"]:
        raise SystemExit(answer["problem"])
    # A server that batches may answer at more times than were asked for. Those asked for come first.
    print(answer["risk"][: len(times)])
