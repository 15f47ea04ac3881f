import { onlineManager, useMutation } from "@tanstack/react-query";
import { Keyboard, LogOut, Moon, Plus, Sun, Unplug } from "lucide-react";
import { use, useEffect, useState, useSyncExternalStore, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { SessionContext, signOut, useCanOperate } from "../api/session";
import { setTheme, useTheme } from "../lib/theme";
import { IconButton } from "./Controls";
import { Dialog } from "./Dialog";
import { Refusal } from "./Feedback";
import { Facts } from "./Values";

const PLACES = [
  { key: "r", href: "/runs", label: "Runs" },
  { key: "p", href: "/pipelines", label: "Pipelines" },
  { key: "m", href: "/models", label: "Models" },
  { key: "l", href: "/plugins", label: "Plugins" },
  { key: "e", href: "/executors", label: "Executors" },
];
const NEW_RUN = { key: "n", href: "/submit", label: "New run" };

export function Shell({ children }: { children: ReactNode }): ReactNode {
  const [location] = useLocation();
  const { identity, needs_token } = use(SessionContext);
  const otherTheme = useTheme() === "dark" ? "light" : "dark";
  const canOperate = useCanOperate();
  const [helping, setHelping] = useState(false);
  const leave = useMutation({ mutationFn: signOut });
  useShortcuts(setHelping);
  return (
    <>
      <header className="topbar">
        <a className="skip" href="#main">
          Skip to the content
        </a>
        <Link href="/runs" className="brand">
          <img src="/icon.svg" alt="" /> millrace
        </Link>
        <nav aria-label="Main">
          {PLACES.map(({ href, label }) => (
            <Link key={href} href={href} aria-current={location.startsWith(href) ? "page" : undefined}>
              {label}
            </Link>
          ))}
        </nav>
        <div className="row push">
          {canOperate && (
            <Link href={NEW_RUN.href} className="button">
              <Plus /> {NEW_RUN.label}
            </Link>
          )}
          <span className="muted who" title={`millrace ${identity?.version}`}>
            {identity?.name === identity?.role ? identity?.name : `${identity?.name} · ${identity?.role}`}
          </span>
          <IconButton label="Keyboard shortcuts" onClick={() => setHelping(true)}>
            <Keyboard />
          </IconButton>
          <IconButton label={`Use the ${otherTheme} theme`} onClick={() => setTheme(otherTheme)}>
            {otherTheme === "dark" ? <Moon /> : <Sun />}
          </IconButton>
          {needs_token && (
            <IconButton label="Sign out" onClick={() => leave.mutate()}>
              <LogOut />
            </IconButton>
          )}
        </div>
      </header>
      <main id="main" tabIndex={-1}>
        <Refusal error={leave.error} />
        {children}
      </main>
      {helping && <Shortcuts onClose={() => setHelping(false)} />}
    </>
  );
}

const watchConnection = (listener: () => void): (() => void) => onlineManager.subscribe(listener);

export function Disconnected(): ReactNode {
  const online = useSyncExternalStore(watchConnection, () => onlineManager.isOnline());
  if (online) return null;
  return (
    <div className="disconnected" role="alert">
      <Unplug /> The server or its database is not answering, so this page may be out of date. Reconnecting…
    </div>
  );
}

function useShortcuts(setHelping: (helping: boolean) => void): void {
  const [, navigate] = useLocation();
  useEffect(() => {
    let previous = "";
    const onKey = (event: KeyboardEvent): void => {
      const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      const place = previous === "g" && [...PLACES, NEW_RUN].find(({ key }) => key === event.key);
      const search = event.key === "/" && document.querySelector<HTMLElement>("input[type=search]");
      previous = event.key;
      if (place) navigate(place.href);
      else if (search) search.focus();
      else if (event.key === "?") setHelping(true);
      else return;
      event.preventDefault();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [navigate, setHelping]);
}

function Shortcuts({ onClose }: { onClose: () => void }): ReactNode {
  const keys: [string, string][] = [
    ...[...PLACES, NEW_RUN].map(({ key, label }): [string, string] => [label, `g ${key}`]),
    ["Search this view", "/"],
    ["Move in a graph or flame graph", "← ↑ → ↓"],
    ["Run what is in the editor", "Ctrl Enter"],
  ];
  const shown = (combination: string): ReactNode => combination.split(" ").map((key) => <kbd key={key}>{key}</kbd>);
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <Facts facts={keys.map(([what, combination]) => [what, shown(combination)])} />
    </Dialog>
  );
}
