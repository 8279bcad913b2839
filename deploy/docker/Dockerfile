# From the top of a checkout: docker build -f deploy/docker/Dockerfile -t jewel .
ARG BASE=node:24-bookworm-slim

FROM ${BASE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
# The package's own files, with the locked versions of what it needs to run.
RUN npm pack && tar -xzf jewel-*.tgz && cp package-lock.json package/ \
    && cd package && npm ci --omit=dev --ignore-scripts

FROM ${BASE}
COPY --from=build /source/package /opt/jewel
RUN ln -s /opt/jewel/bin/jewel.js /usr/local/bin/jewel \
    && install -d -o 1000 -g 1000 -m 0700 /var/lib/jewel \
    && install -d -o 1000 -g 1000 -m 0750 /var/log/jewel
# The base image's user "node". Kubernetes needs a number to see that it is not root.
USER 1000:1000
WORKDIR /var/lib/jewel
VOLUME /var/lib/jewel /var/log/jewel
EXPOSE 8470
ENTRYPOINT ["jewel"]
CMD ["serve", "--config", "/etc/jewel/jewel.yaml"]
