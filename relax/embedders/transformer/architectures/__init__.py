"""The encoder architectures, one per module, registered by `model_type`."""

from relax.embedders.transformer.architectures.base import EncoderArchitecture
from relax.embedders.transformer.architectures.bert import Bert

ARCHITECTURES: dict[str, EncoderArchitecture] = {
    model_type: architecture
    for architecture in (Bert(),)
    for model_type in architecture.model_types
}
