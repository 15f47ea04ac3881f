import type { ReactNode } from "react";
import { Link } from "wouter";
import { useTitle } from "../lib/hooks";

interface PageProps {
  title: string;
  /** The list that this page is an entry of. */
  parent?: { label: string; href: string };
  beside?: ReactNode;
  actions?: ReactNode;
  /** The page is as tall as the window, and its parts scroll by themselves. */
  fill?: boolean;
  children: ReactNode;
}

export function Page({ title, parent, beside, actions, fill, children }: PageProps): ReactNode {
  useTitle(title);
  return (
    <div className={fill ? "page fill" : "page"}>
      <div className="page-head">
        {parent && (
          <Link className="crumb" href={parent.href}>
            {parent.label}
          </Link>
        )}
        <h1>{title}</h1>
        {beside}
        <div className="row push">{actions}</div>
      </div>
      {children}
    </div>
  );
}

export function Section({
  title,
  actions,
  children,
}: {
  title: string;
  actions?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <section className="section">
      <div className="row">
        <h2>{title}</h2>
        {actions && <div className="row push">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

interface TabsProps {
  label: string;
  current: string;
  tabs: { id: string; label: string; href: string }[];
}

/** Tabs are links, so that each has an address. */
export function Tabs({ label, current, tabs }: TabsProps): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <Link key={tab.id} href={tab.href} aria-current={tab.id === current ? "page" : undefined}>
          {tab.label}
        </Link>
      ))}
    </nav>
  );
}
