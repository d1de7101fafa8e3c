"""A real Ollama on loopback, with a model small enough for two cores. Both are downloaded once."""

import os
import subprocess
import sys
from contextlib import contextmanager

import httpx

from backbrief.local.binaries import servers_folder
from tests.support.cli import free_port, wait_until

MODEL = "smollm2-360m"
_WEIGHTS = "https://huggingface.co/HuggingFaceTB/SmolLM2-360M-Instruct/resolve/main"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "model.safetensors")
_MODELFILE = '''FROM .
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
'''


@contextmanager
def running_ollama(scratch):
    """Yields its address."""
    cache = servers_folder() / "ollama"
    program = cache / "program" / "bin" / "ollama"
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        download = [sys.executable, "-m", "backbrief.local.download", cache / "program", "ollama ==0.24.0 cpu*"]
        subprocess.run(download, check=True)
    address = f"127.0.0.1:{free_port()}"
    env = {"HOME": str(scratch), "OLLAMA_HOST": address, "OLLAMA_MODELS": str(cache / "models"), "OLLAMA_NO_CLOUD": "1"}
    with (scratch / "ollama.log").open("w") as log, subprocess.Popen([program, "serve"], env=env, stderr=log) as server:
        try:
            tags = wait_until(lambda: _tags(address), 120)
            if not any(model["name"].startswith(MODEL) for model in tags["models"]):
                weights = _download_weights(scratch / "weights")
                subprocess.run([program, "create", MODEL, "-q", "q8_0"], env=env, cwd=weights, check=True)
            yield f"http://{address}"
        finally:
            server.terminate()


def _tags(address):
    try:
        return httpx.get(f"http://{address}/api/tags", trust_env=False).json()
    except httpx.TransportError:
        return None


def _download_weights(folder):
    """In another process, as a test's own may reach only loopback."""
    folder.mkdir()
    for name in _FILES:
        fetch = "import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])"
        subprocess.run([sys.executable, "-c", fetch, f"{_WEIGHTS}/{name}", folder / name], env=os.environ, check=True)
    (folder / "Modelfile").write_text(_MODELFILE)
    return folder
