import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect } from "@playwright/test";
import type { Options, Run } from "../../src/api/types";

export const REPOSITORY = resolve(import.meta.dirname, "../../..");
const BINARY = process.env.MILLRACE_BIN ?? join(REPOSITORY, "target/debug/millrace");

/** The real program, with a home and a Postgres of its own. */
export class Server {
  readonly folder = mkdtempSync(join(tmpdir(), "millrace-ui-"));
  readonly data = join(this.folder, "data");
  url = "";
  token = "";
  private child?: ChildProcess;
  private readonly env = {
    PATH: process.env.PATH,
    MILLRACE_HOME: join(this.folder, "home"),
    MILLRACE_POSTGRES_BIN: process.env.MILLRACE_POSTGRES_BIN,
    MILLRACE_PYTHON: process.env.MILLRACE_TEST_PYTHON,
    MILLRACE_UI_DIR: process.env.MILLRACE_UI_DIR,
    OTEL_SDK_DISABLED: "true",
  };

  constructor() {
    mkdirSync(this.data);
  }

  /** Starts `millrace server`, on the same port as before if it has run before. */
  async start(...flags: string[]): Promise<void> {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const output = await this.launch(
      ["server", "--listen", listen, "--allow-exec", "--cpu", "4", "--label", "zone=a", "--data-root", ".", ...flags],
      /listening on \S+\n/,
    );
    this.url = /listening on (\S+)/.exec(output)?.[1] ?? "";
    this.token = /admin token: (\S+)/.exec(output)?.[1] ?? this.token;
  }

  /** Gives what a command has printed by the time that it prints `ready`. */
  launch(args: string[], ready: RegExp, env: Record<string, string> = {}): Promise<string> {
    const child = (this.child = spawn(BINARY, args, { cwd: this.data, env: { ...this.env, ...env } }));
    return new Promise((resolve, reject) => {
      let output = "";
      const read = (chunk: Buffer): void => {
        output += chunk.toString();
        if (ready.test(output)) resolve(output);
      };
      child.stdout.on("data", read);
      child.stderr.on("data", read);
      child.on("error", reject).on("exit", () => reject(new Error(`millrace ended:\n${output}`)));
    });
  }

  command(...args: string[]): string {
    return execFileSync(BINARY, args, { cwd: this.data, env: this.env, stdio: "pipe" }).toString();
  }

  /** The process ids of its executor's workers. */
  workers(): number[] {
    const isWorker = (pid: string): boolean => {
      try {
        const isChild = readFileSync(`/proc/${pid}/status`, "utf8").includes(`\nPPid:\t${this.child?.pid}\n`);
        return isChild && readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0")[1] === "worker";
      } catch {
        // It has ended, or is no process.
        return false;
      }
    };
    return readdirSync("/proc").filter(isWorker).map(Number);
  }

  /** How many queries it is running, each of which has a folder. */
  queries(): number {
    return readdirSync(join(this.env.MILLRACE_HOME, "work")).filter((name) => name.startsWith("query-")).length;
  }

  async stop(): Promise<void> {
    if (this.child?.kill("SIGKILL")) await once(this.child, "exit");
  }

  async remove(): Promise<void> {
    await this.stop();
    // Postgres stops by itself once nothing uses it.
    const pidFile = join(this.env.MILLRACE_HOME, "postgres/cluster/data/postmaster.pid");
    await expect.poll(() => existsSync(pidFile), { timeout: 60_000 }).toBe(false);
    rmSync(this.folder, { recursive: true, force: true });
  }

  write(name: string, content = ""): void {
    writeFileSync(join(this.data, name), content);
  }

  async call<T>(method: string, path: string, body?: unknown): Promise<T> {
    const headers = { Authorization: `Bearer ${this.token}`, "Content-Type": "application/json" };
    const reply = await fetch(`${this.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await reply.text();
    expect(reply.ok, text).toBe(true);
    return (text ? JSON.parse(text) : undefined) as T;
  }

  submit(pipeline: string | object, params: Options = {}): Promise<Run> {
    return this.call("POST", "/runs", { pipeline, params });
  }

  /** Submits a pipeline and waits for its end. */
  async run(pipeline: string | object, params: Options = {}): Promise<Run> {
    let run = await this.submit(pipeline, params);
    while (!run.finished_at) run = await this.call("GET", `/runs/${run.id}?wait_ms=30000`);
    return run;
  }

  /** A shell command that waits until the test writes this file. */
  until(name: string): string {
    return `until [ -e ${join(this.data, name)} ]; do sleep 0.05; done`;
  }
}

export function shell(script: string, settings: object = {}): object {
  return { uses: "exec", with: { command: ["sh", "-c", script] }, ...settings };
}
