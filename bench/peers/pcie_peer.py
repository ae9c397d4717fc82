"""The PCIe bandwidth from the host to the GPU."""

import time

import torch
from protocol import serve


class Peer:
    def get_version(self) -> str:
        return str(torch.__version__)

    def measure_upload_rate(self) -> float:
        """Return the best rate, in bytes per second, of ten copies of 1 GiB of pinned memory."""
        host = torch.ones(1 << 30, dtype=torch.uint8, pin_memory=True)
        device = host.cuda()
        seconds = []
        for _ in range(10):
            start_time = time.perf_counter()
            device.copy_(host, non_blocking=True)
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start_time)
        return float(host.numel() / min(seconds))


if __name__ == "__main__":
    serve(Peer())
