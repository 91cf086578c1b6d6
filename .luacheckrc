-- Only the Neovim plugin and its tests are Lua files.
std = "luajit"
globals = { "vim" }
