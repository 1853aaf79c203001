//! Each language's mutants: where they are, and that its real compiler takes them.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::source::{Effect, Mutant, mutants, mutate, syntax_error};

fn all_mutants(path: &str, text: &str) -> Vec<Mutant> {
    mutants(path, text, &(1..=text.lines().count()).collect())
}

/// Checks that just the lines which end in a mark have a mutant, of the marked effect. Returns the mutated texts:
/// one for each mutant, and one with them all.
fn mutated_as_marked(path: &str, text: &str) -> Vec<String> {
    let mark = |line: &str| match line.rsplit(' ').next()? {
        "BRANCH" => Some(Effect::BranchNeverTaken),
        "LOOP" => Some(Effect::LoopNeverEntered),
        "DROP" => Some(Effect::StatementDropped),
        "RETURN" => Some(Effect::OtherValueReturned),
        "SET" => Some(Effect::OtherValueAssigned),
        _ => None,
    };
    let marked: Vec<_> = text.lines().zip(1..).filter_map(|(line, number)| Some((number, mark(line)?))).collect();
    let found = all_mutants(path, text);
    assert_eq!(found.iter().map(|mutant| (mutant.line, mutant.effect)).collect::<Vec<_>>(), marked, "{path}");
    let mut texts: Vec<String> = found.iter().map(|mutant| mutate(text, std::slice::from_ref(mutant))).collect();
    texts.push(mutate(text, &found));
    for mutated in &texts {
        assert_eq!(syntax_error(path, mutated), None, "{mutated}");
    }
    texts
}

/// Also has `compiler` check the file with all of its mutants in.
fn compiles_as_marked(path: &str, text: &str, compiler: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mutated = mutated_as_marked(path, text).pop().unwrap();
    fs::write(folder.path().join(path), &mutated).unwrap();
    let done = Command::new("sh").args(["-c", &format!("{compiler} {path}")]).current_dir(&folder).output().unwrap();
    assert!(done.status.success(), "{mutated}\n{}", String::from_utf8_lossy(&done.stderr));
}

#[test]
fn python_loses_its_branches_effects_and_results_but_no_name() {
    let text = "\
import logging
if TYPE_CHECKING:
    setup()
class Till:
    def __init__(self):
        super().__init__()
        self.total = 0
    def __repr__(self):
        return 'Till'
    def add(self, price, rows):
        '''Adds.'''
        count = 0
        price = abs(price)  # DROP
        if price > 9:  # BRANCH
            count = 1  # DROP
            rate = 2
            self.total = 0  # SET
        elif not rows:  # BRANCH
            raise ValueError('none' if rows else 'empty')
        if count:
            logging.debug('big %s', price)
            _warn_of_size(price)
        while rows:  # LOOP
            self.total += rows.pop()  # DROP
        tax = 1 if count else 2  # BRANCH
        if tax: return None  # BRANCH
        if rows:
            return 1  # RETURN
        if price:
            return 0 if tax else 1  # BRANCH
        return (  # RETURN
            count, tax)
";
    compiles_as_marked("till.py", text, "python3 -m py_compile");
}

#[test]
fn javascript_and_typescript_keep_their_exports() {
    let text = "\
const double = (n) => n * 2 // RETURN
function add(rows, n) {
  const size = n > 9 ? 2 : 1 // BRANCH
  if (n < 0) // BRANCH
    rows.pop() // DROP
  else rows.push(n); // DROP
  console.log('added')
  rows.forEach((row) => {
    row.size = size // DROP
  })
  while (n) // LOOP
    n-- // DROP
  if (!rows.length) return null // BRANCH
  return { rows } // RETURN
}
module.exports = { add, double }
";
    compiles_as_marked("till.js", text, "node --check");
    mutated_as_marked("till.ts", &text.replace("(rows, n)", "(rows: Row[], n: number): object"));
}

#[test]
fn go_keeps_its_variables_and_imports_in_use() {
    let text = "\
package till

import (\"fmt\"; \"strconv\"; \"strings\")

func Parse(text string) (low, high int, err error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, 0, fmt.Errorf(\"bad: %w\", err)
	}
	if rest := strings.TrimSpace(text); rest == \"\" {
		return 0, 0, nil // RETURN
	}
	for i := 0; i < n; i++ { // LOOP
		high += i // DROP
	}
	fmt.Println(n)
	low = 0 // SET
	return n, high, nil // RETURN
}

func Small(n int) bool {
	switch n {
	case 1:
		return true // RETURN
	}
	return false // RETURN
}

func Check(n int) (bool, error) {
	if n < 0 {
		return false, fmt.Errorf(\"bad: %d\", n) // RETURN
	}
	return true, nil // RETURN
}
";
    compiles_as_marked("till.go", text, "go build");
    assert!(mutated_as_marked("till.go", text).pop().unwrap().contains("return true, *new(error)"));
}

#[test]
fn rust_gains_no_warning_and_its_tests_are_left_alone() {
    let text = "\
pub fn add(rows: &mut Vec<u8>, mut n: u8) -> Result<usize, String> {
    if n == 0 { // BRANCH
        return Err(String::new());
    }
    while n > 9 { // LOOP
        n -= 1; // DROP
    }
    if let Some(last) = rows.pop() {
        rows.push(last + n); // DROP
    }
    eprintln!(\"added\");
    rows[0] = 0; // SET
    if n == 1 {
        return Ok(1); // RETURN
    }
    Ok(rows.len()) // RETURN
}
pub fn name(n: u8) -> Option<&'static str> {
    match n {
        0 => None,
        1 => Some(\"one\"), // RETURN
        _ => unreachable!(),
    }
}
pub fn is_even(n: u8) -> bool {
    if n == 0 {
        true // RETURN
    } else {
        n & 1 == 0 // RETURN
    }
}
pub fn ratio(n: u8) -> f64 {
    if n == 0 {
        return 0.0; // RETURN
    }
    f64::from(n) // RETURN
}
pub fn now() -> std::time::Instant {
    std::time::Instant::now()
}
#[cfg(test)]
mod checks {
    fn helper() -> u8 {
        1
    }
}
";
    compiles_as_marked("till.rs", text, "rustc --crate-type lib --edition 2021 --emit metadata -D warnings");
}

#[test]
fn java_keeps_each_else_with_its_if() {
    let text = "\
class Till {
    private final java.util.List<Integer> rows;
    Till(java.util.List<Integer> rows) {
        this.rows = rows;
    }
    int add(int n) {
        if (n < 0) // BRANCH
            rows.clear(); // DROP
        else rows.add(n); // DROP
        while (n > 9) // LOOP
            n--; // DROP
        System.out.println(n);
        return n; // RETURN
    }
    boolean isEmpty() {
        return rows.isEmpty(); // RETURN
    }
    public String toString() {
        return \"Till\";
    }
}
";
    mutated_as_marked("Till.java", text);
}

#[test]
fn kotlin_returns_a_value_of_the_declared_type() {
    let text = "\
fun add(rows: MutableList<Int>, n: Int): Int {
    if (n < 0) { // BRANCH
        rows.clear() // DROP
    }
    if (n > 9) {
        println(n)
    }
    rows[0] = n // DROP
    return rows.size // RETURN
}

fun name(n: Int): String = n.toString() // RETURN
";
    let mutated = mutated_as_marked("Till.kt", text).pop().unwrap();
    assert!(mutated.contains("return 0") && mutated.contains("String = \"\""), "{mutated}");
}

#[test]
fn ruby_loses_what_its_methods_do_and_give() {
    let text = "\
require 'set' unless defined?(Set)
class Till
  attr_reader :rows
  def add(n)
    size = n.abs
    raise ArgumentError unless n # BRANCH
    if n > 9 # BRANCH
      rows.push(n) # DROP
    end
    warn 'big' if n > 99
    ObjectSpace.undefine_finalizer(self)
    @total += size # DROP
    return false if rows.empty? # RETURN
    size * 2 # RETURN
  end
end
";
    compiles_as_marked("till.rb", text, "ruby -c");
}

#[test]
fn c_gains_no_warning() {
    let text = "\
#include <stdio.h>
int add(int *rows, int n) {
    if (n < 0) // BRANCH
        rows[0] = n; // DROP
    else rows[1]++; // DROP
    while (n > 9) // LOOP
        n -= 2; // DROP
    printf(\"%d\", n);
    return n; // RETURN
}
int *first(int *rows) {
    return rows; // RETURN
}
";
    compiles_as_marked("till.c", text, "cc -fsyntax-only -Wall -Wextra -Werror");
}

#[test]
fn a_shell_script_loses_its_commands_but_not_its_messages() {
    let text = "\
set -e
if [ -z \"$1\" ]; then # BRANCH
    echo 'no name' >&2
    exit 1 # DROP
fi
mkdir -p out && echo \"$1\" > out/name # DROP
";
    compiles_as_marked("till.sh", text, "sh -n");
}

#[test]
fn only_added_lines_of_code_that_people_wrote_have_mutants() {
    let text = "def add(a, b):\r\n    if a == 'é':\r\n        return b\r\n    return a + b\r\n";
    let found = mutants("calc.py", text, &BTreeSet::from([4]));
    assert_eq!(mutate(text, &found), text.replace("a + b", "None"));
    assert_eq!(found[0].message(), "the tests still pass if this returns something else");
    for path in ["tests/helpers.py", "conftest.py", "calc.txt"] {
        assert_eq!(all_mutants(path, text), [], "{path}");
    }
    assert_eq!(all_mutants("calc.py", &format!("# Code generated by gen.py. DO NOT EDIT.\n{text}")), []);
}

#[test]
fn php_returns_another_value_of_its_type() {
    let text = "\
<?php
class Till {
    function add(int $price): int {
        $tax = 1;
        if ($price < 0) { // BRANCH
            throw new RangeException();
        }
        while ($price > 9) { // LOOP
            $price -= 9; // DROP
        }
        $this->logger->info('added');
        $this->items[] = $price; // DROP
        return $price + $tax; // RETURN
    }
    function copy(): Till {
        return clone $this;
    }
}
";
    compiles_as_marked("Till.php", text, "php -l");
}

#[test]
fn a_new_line_does_not_break_the_long_statement_around_it() {
    let text = format!("def parse\n  all.each do\n{}    x = 1\n  end\nend\n", "    y = 2\n".repeat(20));
    assert_eq!(mutants("a.rb", &text, &[23].into()), []);
}
