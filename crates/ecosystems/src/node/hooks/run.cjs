// The channel on which a JavaScript test runner reports to px.
'use strict';
const { closeSync, existsSync, openSync, readFileSync, writeSync } = require('fs');
const { basename } = require('path');

// Tools may load this file more than once, so the run lives on the process.
const KEY = Symbol.for('px.probe');

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

// Node's own `appendFileSync` copies its options with `for...in`, and so meets what a test puts on `Object.prototype`.
function append(path, text) {
  const file = openSync(path, 'a');
  writeSync(file, text);
  closeSync(file);
}

// The names of the files that hold the only tests that have to run, and a pattern that finds their titles.
function selection(path) {
  const names = readFileSync(path, 'utf8').trimEnd().split('\n');
  const files = new Set(names.map((name) => basename(name.split('::')[0])));
  const titles = names.map((name) => name.replace(/^(.* > |.*?::)| #\d+$/g, ''));
  return { files: [...files].filter((file) => /^[^-].*\.\w+$/.test(file)), titles: titles.map(literal).join('|') };
}

class Run {
  constructor(folder) {
    const id = `${process.pid}-${Date.now()}`;
    this.path = `${folder}/events.${id}`;
    this.tapPath = `${folder}/tap.${id}`;
    this.seen = new Map();
    this.only = existsSync(`${folder}/only`) ? selection(`${folder}/only`) : undefined;
  }

  emit(event, fields) {
    append(this.path, `${JSON.stringify({ event, ...fields })}\n`);
  }

  tap(text) {
    append(this.tapPath, text);
  }

  // Titles need not be unique, so repeats are numbered.
  test(file, titles, outcome) {
    const name = titles.join(' > ');
    const count = (this.seen.get(`${file}::${name}`) || 0) + 1;
    this.seen.set(`${file}::${name}`, count);
    this.emit('test', { file, name: count > 1 ? `${name} #${count}` : name, outcome });
  }
}

// This process's run, if it is probed. From here on, runners that the tests start are left alone.
exports.claim = () => {
  const { env } = process;
  if (!process[KEY] && env.PX_PROBE && existsSync(env.PX_PROBE)) {
    process[KEY] = new Run(env.PX_PROBE);
    delete env.PX_PROBE;
    env.PYTEST_ADDOPTS = (env.PYTEST_ADDOPTS || '').replace(env.PX_PROBE_ADDOPTS, '');
  }
  return process[KEY];
};
