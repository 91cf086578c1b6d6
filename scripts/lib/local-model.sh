# shellcheck shell=bash
# Installs Ollama and models into one folder, apart from any Ollama that the user runs.

: "${scripts:?is the folder of the scripts}"
local_dir=$(realpath -m "${CXAGENT_LOCAL_DIR:-${XDG_DATA_HOME:-$HOME/.local/share}/cxagent-local}")
local_address=127.0.0.1:${CXAGENT_LOCAL_PORT:-11435}
server_variables=("OLLAMA_HOST=$local_address" "OLLAMA_MODELS=$local_dir/models" OLLAMA_NO_CLOUD=1)
server_pid=

# Sets $ollama.
install_ollama() {
  ollama=$local_dir/ollama/bin/ollama
  [[ -x $ollama ]] && return
  if have ollama; then
    ollama=$(realpath -s "$(command -v ollama)")
  elif have micromamba && ! have nvidia-smi; then
    say "Installing Ollama from conda-forge, a 25 MB download."
    micromamba create --yes --prefix "$local_dir/ollama" --channel conda-forge 'ollama=*=cpu*' >&2
  else
    download_ollama
  fi
}

# The makers' own build, which is large because it brings the GPU libraries.
download_ollama() {
  have curl || die "curl is missing; install it, or Ollama itself, and try again"
  have zstd || die "zstd is missing; install it, or Ollama itself, and try again"
  local machine partial=$local_dir/ollama.partial
  machine=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  say "Installing Ollama from ollama.com, a download of about 1.5 GB."
  rm -rf "$partial" "$local_dir/ollama"
  mkdir -p "$partial"
  curl --fail --location --progress-bar \
    "${CXAGENT_OLLAMA_URL:-https://ollama.com/download/ollama-linux-$machine.tar.zst}" |
    tar --zstd --extract --directory "$partial"
  mv "$partial" "$local_dir/ollama"
}

ollama_cli() { OLLAMA_HOST=$local_address "$ollama" "$@" >&2; }
has_model() { ollama_cli show "$1" 2>/dev/null; }

# Ollama takes in models only through its server. Call stop_server on exit.
start_server() {
  if (: <"/dev/tcp/${local_address/://}") 2>/dev/null; then
    die "$local_address is in use; try \`cxagent daemon stop\`, or set CXAGENT_LOCAL_PORT"
  fi
  mkdir -p "$local_dir"
  env "${server_variables[@]}" "$ollama" serve >"$local_dir/ollama.log" 2>&1 &
  server_pid=$!
  local deadline=$((SECONDS + 120))
  until ollama_cli list 2>/dev/null; do
    if ! kill -0 "$server_pid" 2>/dev/null || ((SECONDS > deadline)); then
      die "Ollama didn't start; see $local_dir/ollama.log"
    fi
    sleep 0.2
  done
}

stop_server() {
  [[ -n $server_pid ]] || return 0
  kill "$server_pid" 2>/dev/null || true
  wait "$server_pid" || true
  server_pid=
}

# Makes the Ollama model `smollm3` from the weights on Hugging Face. A second run resumes the first.
install_smollm3() {
  has_model smollm3 && return
  local work=$local_dir/smollm3
  say "Fetching SmolLM3-3B from Hugging Face, a 6.2 GB download. It needs 9 GB of disk now, 2 GB later."
  mkdir -p "$work"
  if [[ ! -e $work/model.gguf ]]; then
    python3 -m venv "$work/python" || die "this needs Python 3 with venv (on Debian, python3-venv)"
    "$work/python/bin/pip" install --quiet --requirement "$scripts/smollm3/requirements.txt"
    "$work/python/bin/hf" download HuggingFaceTB/SmolLM3-3B --local-dir "$work/weights" >&2
    say "Converting it to 4 bits."
    "$work/python/bin/python" "$scripts/smollm3/convert.py" "$work/weights" "$work/partial.gguf"
    mv "$work/partial.gguf" "$work/model.gguf"
  fi
  rm -rf "$work/weights"
  cp "$scripts/smollm3/Modelfile" "$work/"
  ollama_cli create smollm3 --file "$work/Modelfile" 2>"$work/create.log" ||
    die "Ollama didn't take the model; see $work/create.log"
  rm -rf "$work"
}

# Prints the keys with which the daemon runs this server itself. $1 is the window, in tokens.
ollama_command_keys() {
  local variable
  printf '      "command": [%s, "serve"],\n      "env": {\n' "$(json_string "$ollama")"
  for variable in "${server_variables[@]}"; do
    printf '        "%s": %s,\n' "${variable%%=*}" "$(json_string "${variable#*=}")"
  done
  printf '        "OLLAMA_CONTEXT_LENGTH": "%s"\n      }' "$1"
}
