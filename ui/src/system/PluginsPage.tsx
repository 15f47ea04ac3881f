import { useMutation, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, unwrap } from "../api/client";
import { upload } from "../api/files";
import { useCanOperate } from "../api/session";
import type { Plugin } from "../api/types";
import { FilePicker } from "../components/Controls";
import { Empty, Loaded, Notice, Refusal } from "../components/Feedback";
import { Page } from "../components/Page";
import { Digest, Facts, When } from "../components/Values";
import { plain } from "../lib/format";

/** The part of a plugin's description that is shown. */
interface Kind {
  summary: string;
  ports: { name: string; takes: string }[];
  produces: string;
  options: { properties?: Record<string, { description?: unknown; default?: unknown } | null> } | null;
}

export function PluginsPage(): ReactNode {
  const plugins = useQuery({
    queryKey: ["plugins"],
    queryFn: () => unwrap(api.GET("/api/v1/plugins")),
    refetchInterval: 10_000,
  });
  const push = useMutation({
    mutationFn: async (file: File) => unwrap(api.POST("/api/v1/plugins", { body: { digest: await upload(file) } })),
    onSuccess: () => plugins.refetch(),
  });
  const canOperate = useCanOperate();
  return (
    <Page
      title="Plugins"
      actions={canOperate && <FilePicker onPick={([file]) => file && push.mutate(file)}>Push a plugin</FilePicker>}
    >
      {push.isPending && <Notice tone="info">Uploading and compiling {push.variables.name}…</Notice>}
      <Refusal error={push.error} />
      <Loaded query={plugins}>
        {(all) =>
          all.length === 0 ? (
            <Empty title="No plugin has been pushed">
              Make one with <code>millrace plugin new DIR</code>. Once it is pushed, pipelines use it as{" "}
              <code>name@version</code>.
            </Empty>
          ) : (
            <div className="columns">
              {[...Map.groupBy(all, ({ name }) => name)].map(([name, versions]) => (
                <Card key={name} versions={versions} />
              ))}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Card({ versions }: { versions: Plugin[] }): ReactNode {
  const [newest] = versions;
  if (!newest) return null;
  const { summary, ports, produces, options } = newest.kind as unknown as Kind;
  const properties = Object.entries(options?.properties ?? {});
  return (
    <section className="card padded stack">
      <div>
        <h2>{newest.name}</h2>
        <p className="muted">{summary}</p>
      </div>
      <Facts
        facts={[
          [
            "Use",
            <code>
              uses: {newest.name}@{newest.version}
            </code>,
          ],
          ["Takes", ports.map(({ name, takes }) => `${name} (${takes})`).join(", ") || "nothing"],
          ["Gives", produces],
          [
            "Options",
            properties.length > 0 &&
              properties.map(([name, option]) => (
                <div key={name}>
                  <code>
                    {name}
                    {option?.default !== undefined && ` = ${plain(option.default)}`}
                  </code>{" "}
                  <span className="muted">{plain(option?.description ?? "")}</span>
                </div>
              )),
          ],
          [
            "Versions",
            versions.map(({ version, digest, created_at }) => (
              <div key={version}>
                {version}{" "}
                <span className="muted">
                  <Digest digest={digest} /> · <When instant={created_at} />
                </span>
              </div>
            )),
          ],
        ]}
      />
    </section>
  );
}
