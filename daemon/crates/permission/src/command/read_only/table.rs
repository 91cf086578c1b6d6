//! The programs that only read, with their harmless flags.
//!
//! A flag is left out if it writes, runs a program, reads a file that its value names, or makes a
//! listing follow links.

use super::flags::Flags;
use super::languages::{is_plain_jq, is_plain_sed};

/// Programs that may be asked for their `--version`.
pub const VERSIONED: [&str; 14] = [
    "bash", "cargo", "clang", "cmake", "gcc", "git", "java", "make", "node", "npm", "python",
    "python3", "ruby", "rustc",
];

#[derive(Clone, Copy)]
pub enum Operands {
    Paths,
    /// A second path would be written.
    OnePath,
    Text,
    /// A pattern or script, unless `-e` gives it, and then paths.
    AfterScript(fn(&str) -> bool),
}

pub fn lookup(program: &str) -> Option<(Flags, Operands)> {
    use self::Operands::{AfterScript, OnePath, Paths, Text};
    let (operands, short, long) = match program {
        "[" | "test" => (Paths, "defhLnrswxz", ""),
        "basename" | "dirname" => (Text, "as:", ""),
        "cat" => (Paths, "AbeEnstTv", "number show-all"),
        "cd" => (OnePath, "", ""),
        "cksum" | "md5sum" | "sha1sum" | "sha256sum" | "sha512sum" => (Paths, "b", ""),
        "cmp" => (Paths, "bln:s", "silent"),
        "column" => (Paths, "s:tx", ""),
        "comm" | "tac" | "rev" => (Paths, "", ""),
        "cut" => (Paths, "b:c:d:f:s", "characters= complement delimiter= fields="),
        "df" => (Paths, "hikT", ""),
        "diff" => {
            (Paths, "abBciNpqrsuU:wx:y", "brief color exclude= recursive side-by-side unified")
        }
        "du" => (Paths, "abcd:hkmsx", "apparent-size exclude= max-depth= summarize"),
        "file" => (Paths, "bi", "brief mime mime-type"),
        "grep" | "egrep" | "fgrep" => (
            AfterScript(|_| true),
            "A:aB:bC:cEe:FGHhIiLlm:noPqRrsvwxZz",
            "after-context= before-context= binary-files= color colour context= count exclude= \
             exclude-dir= extended-regexp files-with-matches files-without-match fixed-strings \
             ignore-case include= invert-match line-buffered line-number max-count= no-filename \
             only-matching perl-regexp quiet recursive regexp= with-filename word-regexp",
        ),
        "head" | "tail" => (Paths, "c:n:qv", "bytes= lines= quiet"),
        "hexdump" => (Paths, "Cn:s:v", ""),
        "id" | "nproc" | "pwd" | "uname" | "whoami" => (Text, "agLmnPrsu", "all"),
        "jq" => (AfterScript(is_plain_jq), "CcjMnrSs", "compact-output raw-output slurp sort-keys"),
        "ls" => (
            Paths,
            "AaBCcdFfGghiklmnopqRrSstUuvXx",
            "all almost-all classify color directory full-time group-directories-first \
             human-readable ignore= recursive reverse sort= time-style=",
        ),
        "nl" => (Paths, "b:n:s:v:w:", ""),
        "od" => (Paths, "A:abcdj:N:t:vx", ""),
        "paste" => (Paths, "d:s", ""),
        "readlink" | "realpath" => (Paths, "efm", ""),
        "rg" => (
            AfterScript(|_| true),
            ".A:aB:C:cd:e:Fg:HIilM:m:NnoPpqr:SsT:t:Uuvwx",
            "after-context= before-context= case-sensitive color= column context= count \
             count-matches files files-with-matches files-without-match fixed-strings glob= heading \
             hidden iglob= ignore-case invert-match json line-number max-columns= max-count= \
             max-depth= multiline no-filename no-heading no-ignore no-line-number no-messages \
             only-matching pcre2 quiet regexp= replace= smart-case sort= stats trim type= type-not= \
             vimgrep with-filename word-regexp",
        ),
        "sed" => (AfterScript(is_plain_sed), "Ee:nr", "expression= quiet regexp-extended"),
        "seq" | "sleep" => (Text, "", ""),
        "sort" => {
            (Paths, "bdfghk:Mnrst:uVz", "human-numeric-sort key= numeric-sort reverse unique")
        }
        "stat" => (Paths, "c:Lt", "format= printf="),
        "strings" => (Paths, "an:", ""),
        "tr" => (Text, "cds", ""),
        "tree" => (Paths, "aCdFfhI:iL:P:ps", "dirsfirst gitignore noreport prune"),
        "type" | "which" => (Text, "a", ""),
        "uniq" => (OnePath, "cdiu", "count"),
        "wc" => (Paths, "cLlmw", "bytes chars lines words"),
        "xxd" => (OnePath, "", ""),
        _ => return None,
    };
    Some((Flags { short, long }, operands))
}
