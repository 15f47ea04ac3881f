import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const server = process.env.MILLRACE_SERVER ?? "http://127.0.0.1:7878";

export default defineConfig({
  plugins: [react()],
  build: {
    // The content security policy allows no data: addresses.
    assetsInlineLimit: 0,
    // One bundle, so that a page that is open across an upgrade never asks for a part that is gone.
    chunkSizeWarningLimit: 900,
    license: { fileName: "licenses.txt" },
    rolldownOptions: { onwarn: (warning, warn) => void (warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning)) },
  },
  server: { proxy: { "/api": server, "/example": server, "/readyz": server } },
});
