local neovim = { std = "luajit", globals = { "vim" } }
files["editors/nvim"] = neovim
files["tests/integration/editors"] = neovim
