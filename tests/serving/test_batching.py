"""Requests merged as TF-Serving's batching merges them. The server itself is not run."""

from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2

from tests.serving.asking import assert_equals_curves, assert_refused, columns, in_python, rows_of

SAVED_MODELS = Path(__file__).parents[2] / "saved_models"


def batching_parameters():
    """The server's `BatchingParameters`. tensorflow-serving-api leaves it out, so its fields are declared here."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(
        name="b.proto", syntax="proto3", dependency=[wrappers_pb2.DESCRIPTOR.name]
    )
    fields = file.message_type.add(name="BatchingParameters").field
    for number, name in enumerate(("max_batch_size", "batch_timeout_micros", "max_enqueued_batches"), 1):
        fields.add(name=name, number=number, type=field.TYPE_MESSAGE, type_name=".google.protobuf.Int64Value")
    fields.add(name="pad_variable_length_inputs", number=7, type=field.TYPE_BOOL)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("BatchingParameters"))()


def test_batching_file_new_export_disables_padding(exported):
    parameters = text_format.Parse((exported / "batching_params.pbtxt").read_text(), batching_parameters())
    assert not parameters.pad_variable_length_inputs and parameters.max_batch_size.value >= 1000


def test_batching_file_saved_models_equals_new_export(exported):
    texts = [path.read_text() for path in SAVED_MODELS.glob("*/*/batching_params.pbtxt")]
    assert texts == [(exported / "batching_params.pbtxt").read_text()] * 4


@pytest.mark.filterwarnings("ignore:Column")
def test_at_times_merged_requests_invalid_time_affects_only_its_row(messy, messy_net, exported):
    rows = messy[0][:7]
    # The first client repeats its one time to reach the common width.
    times = np.concatenate([[[2, 2], [3, 3]], [[1, 9]], [[4, 5], [6, 99]], [[np.nan, 1], [1, 2]]])
    answer = in_python(exported)("at_times", columns(rows) | {"times": times})
    valid = [0, 1, 2, 3, 6]
    assert_equals_curves(rows_of(answer, valid), messy_net.predict(rows.iloc[valid]), times[valid])
    assert_refused(rows_of(answer, [4, 5]), "`times`")
