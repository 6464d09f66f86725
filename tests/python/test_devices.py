"""What hotrow.torch asks before it puts tables on a device. PyTorch itself is not needed."""

import ctypes
import mmap

import numpy as np
import pytest
from hotrow import Error, OptionError, _native
from hotrow._hip import require_one_hip_runtime

CPU, CUDA, VULKAN, ROCM = 1, 2, 7, 10


def tensor_on(device_type):
    """A DLPack capsule. Its tensor starts with a pointer, the device's type and its number."""
    capsule = np.zeros(1, np.float32).__dlpack__()
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = [device_type, 1 << 20]
    return capsule


def test_a_tensor_names_the_device_and_its_maker():
    assert _native.Device(tensor_on(CPU), 1).free_bytes() > 0
    with pytest.raises(OptionError, match="device type 7"):
        _native.Device(tensor_on(VULKAN), 1)
    lacking = []
    for device_type, toolkit in [(CUDA, "the CUDA toolkit"), (ROCM, "ROCm")]:
        # No machine has a GPU of that number.
        with pytest.raises(Error) as failure:
            _native.Device(tensor_on(device_type), 1)
        lacking.append(f"made without {toolkit}" in str(failure.value))
    assert any(lacking), "A build is for one maker at most."


def test_two_hip_runtimes_are_refused(tmp_path):
    require_one_hip_runtime()
    maps = []
    for name in ["libamdhip64.so", "libamdhip64.so.6.4"]:
        with (tmp_path / name).open("w+b") as file:
            file.truncate(1)
            maps.append(mmap.mmap(file.fileno(), 1))
    with pytest.raises(Error, match=r"libamdhip64.so and .*libamdhip64.so.6.4. Import torch"):
        require_one_hip_runtime()
    for mapping in maps:
        mapping.close()
