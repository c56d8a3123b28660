// Serves the GeoJSON files in the working directory's data/ folder on loopback, and prints the port.
const Koop = require("@koopjs/koop-core");
const files = require("@koopjs/provider-file-geojson");

const koop = new Koop({ logLevel: "error" });
koop.register(files, { dataDir: "data" });
const server = koop.server.listen(0, "127.0.0.1", () => console.log(`PORT ${server.address().port}`));

// Leave with the test run, however that ends.
process.stdin.on("end", () => process.exit()).resume();
