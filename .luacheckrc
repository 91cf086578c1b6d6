local neovim = { std = "luajit", globals = { "vim" } }
files["editors/nvim"] = neovim
files["tests/integration/editors"] = neovim
files["daemon/src/features/plugins/lua"] = { std = "lua54", read_globals = { "cxagent" } }
