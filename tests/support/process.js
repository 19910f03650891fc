// Child processes that never outlive their test.

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { until } from "./wait.js";

const groups = new Set();

function killGroup(pid) {
  try {
    process.kill(-pid, "SIGKILL");
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

process.on("exit", () => groups.forEach(killGroup));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

/** Stands in for node:test's `t` in hooks and benchmarks. */
export class Scope {
  #cleanups = [];

  after(cleanup) {
    this.#cleanups.push(cleanup);
  }

  async close() {
    while (this.#cleanups.length > 0) await this.#cleanups.pop()();
  }
}

/** Runs `body` with a scope that ends when it does. */
export async function withScope(body) {
  const scope = new Scope();
  try {
    return await body(scope);
  } finally {
    await scope.close();
  }
}

/** The developer's own FLEETPROF_ settings must not steer a test to a real collector. */
function environment(extra) {
  const own = Object.entries(process.env).filter(([name]) => !name.startsWith("FLEETPROF_"));
  return { ...Object.fromEntries(own), ...extra };
}

/** A process in a group of its own. The whole group ends with it. */
class Child {
  #stdout = [];
  #stderr = [];
  running = true;

  constructor(command, args, { env, cwd, input }) {
    this.command = [command, ...args].join(" ");
    this.process = spawn(command, args, { cwd, env: environment(env), detached: true });
    this.pid = this.process.pid;
    if (this.pid) groups.add(this.pid);
    this.process.stdout.on("data", (chunk) => this.#stdout.push(chunk));
    this.process.stderr.on("data", (chunk) => this.#stderr.push(chunk));
    this.process.on("error", (error) => this.#stderr.push(Buffer.from(error.message)));
    // A program may exit without reading its input.
    this.process.stdin.on("error", () => {}).end(input);
    /** Resolves to { status, signal } once the process has ended and its output is read. */
    this.exited = new Promise((resolve) => {
      this.process.on("close", (status, signal) => {
        this.running = false;
        if (groups.delete(this.pid)) killGroup(this.pid);
        resolve({ status, signal });
      });
    });
  }

  get bytes() {
    return Buffer.concat(this.#stdout);
  }

  get stdout() {
    return this.bytes.toString();
  }

  get stderr() {
    return Buffer.concat(this.#stderr).toString();
  }

  kill(signal) {
    this.process.kill(signal);
  }

  /** Waits for the end, and forces it after `timeoutMs`. */
  async wait(timeoutMs) {
    const timer = setTimeout(() => killGroup(this.pid), timeoutMs);
    const result = await this.exited;
    clearTimeout(timer);
    return result;
  }

  stop(signal = "SIGTERM") {
    this.kill(signal);
    this.kill("SIGCONT");
    return this.wait(20_000);
  }

  /** Polls `probe`, and fails with the process's output if that ends first. */
  async ready(probe) {
    await until(() => !this.running || probe(), { what: this.command, timeoutMs: 60_000 });
    if (!this.running) throw new Error(`${this.command} ended:\n${this.stdout}${this.stderr}`);
  }
}

/** Starts a process that runs until it is stopped or `scope` ends. Options: env, cwd, input. */
export function start(scope, command, args = [], options = {}) {
  const child = new Child(command, args, options);
  scope.after(() => child.stop());
  return child;
}

/**
 * Runs a program to its end: { status, signal, stdout, stderr, bytes }, the last being stdout as
 * a Buffer. Throws unless it exits with 0 or `check` is false. Other options: as for `start`.
 */
export async function run(command, args = [], options = {}) {
  const { check = true, timeoutMs = 120_000 } = options;
  const child = new Child(command, args, options);
  const { status, signal } = await child.wait(timeoutMs);
  const { stdout, stderr, bytes } = child;
  if (!child.pid || (check && status !== 0)) {
    throw new Error(`${child.command} ended with ${signal ?? status}:\n${stdout}${stderr}`);
  }
  return { status, signal, stdout, stderr, bytes };
}
