import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, unwrap } from "../api/client";
import { Empty, Loaded } from "../components/Feedback";
import { Page } from "../components/Page";
import { Table } from "../components/Table";
import { When } from "../components/Values";
import { modelLink } from "../lib/links";

export function ModelsPage(): ReactNode {
  const models = useQuery({
    queryKey: ["models"],
    queryFn: () => unwrap(api.GET("/api/v1/models")),
    refetchInterval: 5000,
  });
  return (
    <Page title="Models">
      <Loaded query={models}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title="No models yet">
              A pipeline publishes one with a <code>register</code> step.
            </Empty>
          ) : (
            <Table
              label="Models"
              rows={rows}
              rowKey={({ name }) => name}
              columns={[
                {
                  title: "Model",
                  cell: ({ name }) => (
                    <Link href={modelLink(name)}>
                      <strong>{name}</strong>
                    </Link>
                  ),
                },
                {
                  title: "Aliases",
                  cell: ({ name, aliases }) => (
                    <span className="row tight">
                      {Object.entries(aliases).map(([alias, version]) => (
                        <Link key={alias} className="tag accent" href={modelLink(name, version)}>
                          {alias} → {version}
                        </Link>
                      ))}
                    </span>
                  ),
                },
                { title: "Newest version", numeric: true, cell: ({ latest }) => latest },
                { title: "Updated", width: 150, cell: ({ updated_at }) => <When instant={updated_at} /> },
              ]}
            />
          )
        }
      </Loaded>
    </Page>
  );
}
