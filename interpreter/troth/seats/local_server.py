"""Fetch a model and serve it on loopback until standard input closes."""

import json
import os
import sys
import threading
from pathlib import Path

import xllamacpp
from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache

from .spec import LOCAL_SLOTS

_CONTEXT = 4096
_CONVERTIBLE = "HuggingFaceTB/SmolLM2-"


def _model_file(model: str, directory: str) -> Path:
    if (path := Path(directory, os.path.expanduser(model))).is_file():
        return path
    if model.startswith(_CONVERTIBLE) and model.count("/") == 1:
        return _converted(model)
    if model.count("/") < 2 or not model.endswith(".gguf") or model.startswith(("/", ".", "~")):
        raise FileNotFoundError("no such file")
    owner, name, file = model.split("/", 2)
    cached = try_to_load_from_cache(f"{owner}/{name}", file)
    return Path(cached if isinstance(cached, str) else hf_hub_download(f"{owner}/{name}", file))


def _converted(repository: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "troth")
    path = cache / f"{repository.partition('/')[2]}-Q8_0-tools.gguf"
    if not path.exists():
        from .local_convert import convert

        print(f"Downloading {repository} (once) to keep in {cache}", file=sys.stderr)
        snapshot = snapshot_download(repository, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"])
        cache.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        convert(Path(snapshot), partial)
        partial.replace(path)
    return path


def _serve(path: Path, alias: str, context: int, key: str) -> xllamacpp.Server:
    params = xllamacpp.CommonParams()
    params.model.path, params.model_alias = str(path), {alias}
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.n_parallel, params.n_ctx = LOCAL_SLOTS, LOCAL_SLOTS * context
    params.ui = params.warmup = False
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(cores or 1, 8)
    return xllamacpp.Server(params)


def _exit_with_host() -> None:
    sys.stdin.read()
    os._exit(0)


def main() -> None:
    order = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_host).start()
    host = os.fdopen(os.dup(1), "w")
    quiet = os.open(os.devnull, os.O_WRONLY)
    os.dup2(quiet, 1)
    try:
        path = _model_file(order["model"], order["directory"])
        os.dup2(quiet, 2)  # The progress bar is done, and llama.cpp logs every request.
        server = _serve(path, order["model"], order["context"] or _CONTEXT, order["key"])
        answer = {"address": server.listening_address}
    except Exception as fault:  # The hub's client and llama.cpp raise their own kinds.
        answer = {"error": str(fault).strip().partition("\n")[0]}
    print(json.dumps(answer), file=host, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main()
