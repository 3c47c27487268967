"""The template: an iris code with the metadata that matching needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from irisure.errors import IrisureError
from irisure.recognition.codes import Codes, EncoderInfo
from irisure.recognition.normalization import NormalizedIris
from irisure.verdict import Verdict

# The text keys of `entries.jsonl`. Each is also a documented attribute of `Template`.
_ENTRY_KEYS = ("image", "eye", "frame", "identity", "person", "reason", "message")


@dataclass(frozen=True, eq=False)
class Template:
    """The iris code of one eye, with its metadata.

    Every input yields a template. If there is no iris to encode, the code's mask is empty and the
    template matches nothing.

    Attributes
    ----------
    code : (2, 128) ndarray of uint32
        Code bits, then mask bits. Each word holds one polar angle.
    encoder_info : EncoderInfo
        Name and fingerprint of the encoder.
    verdict : Verdict
        Verdict on the segmentation. Only accepted templates can match.
    image : str
        Path of the input, or empty for an image in memory.
    eye : str
        "1" or "2" from the left in an image of both eyes; the side in a biometric record.
    frame : str
        Frame index in a video, or image index in a biometric record.
    identity, person : str
        Labels of the eye and of the subject, or empty if unknown.
    reason, message : str
        Reason code and error message, if the verdict is not "accept".
    p_correct : float or None
        Probability that the segmentation is correct. None if there is none, or it was not stored.
    normalized_iris : NormalizedIris or None
        The encoder's input. It is not stored.

    Examples
    --------
    >>> template = irisure.encode(irisure.render_eye(irisure.EyeScene()).image, identity="017/left")
    >>> template.code.shape, template.identity
    ((2, 128), '017/left')
    """

    code: Codes = field(repr=False)
    encoder_info: EncoderInfo = field(repr=False)
    verdict: Verdict
    image: str = ""
    eye: str = ""
    frame: str = ""
    identity: str = ""
    person: str = ""
    reason: str = ""
    message: str = ""
    p_correct: float | None = None
    normalized_iris: NormalizedIris | None = field(default=None, repr=False)

    def to_entry(self) -> dict[str, str]:
        """Serialize the non-empty metadata as one object of `entries.jsonl`."""
        entry = {key: value for key in _ENTRY_KEYS if (value := getattr(self, key))}
        return entry if self.p_correct is None else entry | {"p_correct": f"{self.p_correct:.4f}"}

    @classmethod
    def from_entry(cls, entry: Mapping[str, str], code: Codes, encoder_info: EncoderInfo, verdict: Verdict) -> Template:
        """Invert `to_entry`."""
        attributes = {key: entry.get(key, "") for key in _ENTRY_KEYS}
        p_correct = float(entry["p_correct"]) if "p_correct" in entry else None
        return cls(code, encoder_info, verdict, p_correct=p_correct, normalized_iris=None, **attributes)


def require_same_encoder(first: EncoderInfo | None, second: EncoderInfo | None, description: str) -> None:
    """Raise if both encoders are known and differ. `description` names the templates in the message."""
    if first and second and first.fingerprint != second.fingerprint:
        raise IrisureError(
            f"{description} cannot be compared: their encoders differ ({first.name} {first.fingerprint} and "
            f"{second.name} {second.fingerprint}); encode both with the same encoder"
        )
