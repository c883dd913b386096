name: webhook-inbox

services:
  caddy:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    # Above grace_period plus the longest `timeout`: a kill repeats the deliveries in flight.
    stop_grace_period: 90s
    ports:
      - "80:80"
      - "443:443"
      - "443:443/udp"
    environment:
      SITE_ADDRESS: ${SITE_ADDRESS:?set it to your domain}
      APP_ADDRESS: app:3000
      STRIPE_WEBHOOK_SECRET: ${STRIPE_WEBHOOK_SECRET:?set it to the signing secret}
    volumes:
      # The folder, since a mounted file goes stale when an editor replaces it.
      - .:/etc/caddy:ro
      # Events and certificates. `docker compose down --volumes` deletes them.
      - caddy_data:/data

  # Caddy does not depend on it: events are received while the app is down.
  app:
    image: ${APP_IMAGE:?set it to an image that listens on port 3000}
    restart: unless-stopped
    environment:
      STRIPE_WEBHOOK_SECRET: ${STRIPE_WEBHOOK_SECRET}

volumes:
  caddy_data:
